"""`# SIZE: HOST DEVICE` says what each copy must be called."""

import numpy
import pyopencl

import xfertrace

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
queue = pyopencl.CommandQueue(context)
buffer = xfertrace.label(pyopencl.Buffer(context, 0, 4096), "pixels")
whole = numpy.zeros(4096, numpy.uint8)
view = xfertrace.label(whole[2047::-1], "frame")
pyopencl.enqueue_copy(queue, buffer, whole[8:1009])  # 1001: frame pixels
pyopencl.enqueue_copy(queue, buffer, whole[2048:3050])  # 1002: whole pixels
del view
pyopencl.enqueue_copy(queue, whole[:1003], buffer)  # 1003: whole pixels

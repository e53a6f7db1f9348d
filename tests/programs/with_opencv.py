import cv2
import numpy

assert cv2.ocl.useOpenCL()
image = numpy.full((100, 300), 7, numpy.uint8)
for _ in range(3):
    device = cv2.UMat(image)
assert cv2.add(device, device).get()[0, 0] == 14
assert cv2.UMat(device, (10, 20), (30, 70)).get().shape == (10, 40)

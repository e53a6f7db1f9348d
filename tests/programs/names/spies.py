"""Prints all that an inspection could disturb. The output must be the same traced and untraced."""

import ctypes
import functools
import gc
import signal
import sys
import weakref

import framework
from framework import Tensor

calls = []


def spy(name):
    def method(*_):
        calls.append(name)
        raise RuntimeError(name)

    return method


SPECIAL = "getattr getattribute repr str len iter getitem index bool buffer release_buffer"
METHODS = {f"__{name}__": spy(name) for name in SPECIAL.split()}
Spy = type("Spy", (), METHODS | {"values": property(spy("values"))})
SpyDict = type("SpyDict", (dict,), METHODS)
SpyList = type("SpyList", (list,), METHODS)
SpyBytes = type("SpyBytes", (bytearray,), METHODS)


class Key(str):
    __hash__ = str.__hash__
    __eq__ = spy("eq")


class Cycle:
    def __del__(self):
        calls.append("collected")


def copy_among_spies():
    tensor, holder = Tensor(1000), Spy()
    object.__setattr__(holder, "tensor", tensor)
    odd = {Key("key"): tensor, "\udc80": tensor, 10**30: tensor, "k" * 999: tensor, (): tensor}
    others = SpyDict(t=tensor), SpyList([tensor]), SpyBytes(8), [None] * 99999, released
    counts = sys.getrefcount(tensor), sys.getrefcount(holder), sys.getrefcount(odd)
    for _ in range(3):
        tensor.cuda()
    assert counts == (sys.getrefcount(tensor), sys.getrefcount(holder), sys.getrefcount(odd))
    return weakref.ref(tensor), len(others)


released = memoryview(b"gone")
released.release()
gc.disable()
garbage = Cycle()
garbage.itself = garbage
del garbage
print(copy_among_spies()[0](), calls, gc.isenabled())
gc.enable()

lines = []
sys.settrace(lambda frame, event, _: lines.append((event, frame.f_lineno)) or sys.gettrace())
for _ in range(3):
    Tensor(400_000).cuda(step=2)
sys.settrace(None)
print(lines, gc.isenabled())


def interrupt(*_):
    raise KeyboardInterrupt


# The signal arrives between the copy and the inspection, as one call of `list` makes both steps.
signal.signal(signal.SIGUSR1, interrupt)
tensor = Tensor(1000)
steps = [
    functools.partial(framework.c10.upload, None, tensor.buffer_info()[0], 250, 4, 1, True),
    functools.partial(ctypes.CDLL(None)["raise"], int(signal.SIGUSR1)),
]
try:
    list(map(functools.partial.__call__, steps))
except KeyboardInterrupt:
    print("interrupted")
try:
    try:
        raise ValueError("kept")
    finally:
        tensor.cuda()
except ValueError as error:
    print(repr(error), error.__context__)

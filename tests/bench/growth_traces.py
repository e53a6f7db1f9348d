"""The shapes of growth.py that PoCL cannot give, as traces of a made-up CUDA machine."""

from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, Machine


def zero_copy(n):
    machine = Machine()
    for _ in range(n):
        _, address = machine.allocate("PINNED", MEGABYTE, 100 * MICROSECOND)
        machine.call("EXPOSE", MICROSECOND, address=address)
    machine.copy("rho", MEGABYTE)
    return machine


def tiles(n):
    machine = Machine()
    blocks = [machine.allocate("PINNED", MEGABYTE, MICROSECOND) for _ in range(n)]
    for _ in range(2):
        for source, target in zip(blocks[::2], blocks[1::2], strict=False):
            machine.copy("input", MEGABYTE, host=source)
            machine.kernel(40 * MICROSECOND)
            machine.copy("output", MEGABYTE, "DtoH", host=target)
    return machine


def links(n):
    machine = Machine()
    for step in range(n):
        is_slow = step % 3 == 2
        machine.copy("rho", MEGABYTE, rate=2 if is_slow else 25, host_node_plus_one=1 + step % 2)
        machine.link(1 if is_slow else 4, 16, node=1)
        machine.work(2 * MILLISECOND)
    return machine


def faults(n):
    machine = Machine()
    for step in range(n):
        is_cold = step % 2
        machine.copy(
            "rho",
            MEGABYTE,
            pinned=False,
            rate=2 if is_cold else 10,
            minor_faults=250 if is_cold else 0,
        )
    return machine


def hashes(n):
    machine = Machine(hashes=True)
    for step in range(n):
        offsets = (step // 2 * 4096,) * 2
        machine.copy("table", 4096, blocking=False, offsets=offsets, hash=1 + step // 2)
    return machine


def releases(n):
    """The allocator gives the same block again and again."""
    machine = Machine(checks=True)
    block = (0, 1 << 40)
    for _ in range(n):
        machine.copy("tile", MEGABYTE, blocking=False, host=block)
        machine.wait()
        release = {"time": machine.time, "address": block[1], "bytes": MEGABYTE}
        machine.add("host_releases", function=machine.string("free"), **release)
    return machine

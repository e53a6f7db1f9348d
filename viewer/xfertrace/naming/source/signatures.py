"""Which arguments of each copying function are its source and its target."""

import functools
import re

# A pattern for the name, then the two positions. None: the function has no such argument.
_SIGNATURES: tuple[tuple[str, int | None, int | None], ...] = (
    ("cudaMemcpy(Async|ToSymbol(Async)?|FromSymbol(Async)?|FromArray)?", 1, 0),
    ("cudaMemcpy(2D|Peer|2DFromArray)(Async)?", 2, 0),
    ("cudaMemcpy(2D)?(ToArray(Async)?|ArrayToArray)", 3, 0),
    ("cudaGraphAddMemcpyNode(1D|ToSymbol|FromSymbol)", 5, 4),
    ("cuMemcpy(HtoD|DtoH|DtoD|AtoH|AtoD)?(Async)?", 1, 0),
    ("cuMemcpy(HtoA|DtoA|AtoA|Peer)(Async)?", 2, 0),
    ("cublas[SG]etVector(Async)?", 2, 4),
    ("cublas[SG]etMatrix(Async)?", 3, 5),
    ("acc_(p|present_or_)?(copyin|update_device)(_async)?", 0, None),
    ("acc_(copyout(_finalize)?|update_self)(_async)?", None, 0),
    ("acc_memcpy_(to|from)_device(_async)?", 1, 0),
    ("clEnqueueWriteBuffer", 5, 1),
    ("clEnqueueReadBuffer", 1, 5),
    ("clEnqueueWriteBufferRect", 10, 1),
    ("clEnqueueReadBufferRect", 1, 10),
    ("clEnqueueWriteImage", 7, 1),
    ("clEnqueueReadImage", 1, 7),
    ("clEnqueueCopy(Buffer|BufferRect|Image|ImageToBuffer|BufferToImage)", 1, 2),
    ("clEnqueue(SVMMemcpy|MemcpyINTEL)", 3, 2),
    ("clEnqueueMigrateMemINTEL", 1, 1),
    ("clEnqueueMap(Buffer|Image)", 1, None),
    ("clEnqueueUnmapMemObject", 2, 1),
    ("clCreateBuffer", 3, None),
    ("clCreate(BufferWithProperties(INTEL)?|Image)", 4, None),
    ("clCreateImageWithProperties", 5, None),
    ("clCreateImage2D", 6, None),
    ("clCreateImage3D", 8, None),
)
# The same for copies on the host, which name the array behind a pinned buffer.
HOST_COPIES = {"memcpy": (1, 0), "memmove": (1, 0), "copy": (0, 2), "copy_n": (0, 2)}
# The same for the methods of SYCL's queue and handler.
SYCL_COPIES = {"memcpy": (1, 0), "copy": (0, 1)}
HOST_SIDES = {"SOURCE": "HOST_SOURCE", "TARGET": "HOST_TARGET"}
_PATTERNS = [
    (re.compile(f"({name})(_v2|_64)?(_pt(ds|sz))?", re.IGNORECASE), source, target)
    for name, source, target in _SIGNATURES
]


@functools.lru_cache(maxsize=4096)
def position_of(function: str, side: str) -> int | None:
    if side in HOST_SIDES.values():
        positions = HOST_COPIES.get(function)
        return positions[side == HOST_SIDES["TARGET"]] if positions else None
    for pattern, source, target in _PATTERNS:
        if pattern.fullmatch(function):
            return source if side == "SOURCE" else target
    return None

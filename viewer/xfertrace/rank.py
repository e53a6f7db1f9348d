"""Whether a launcher started this process as one of several ranks.

The rule is the recorder's, in interpose/record/launcher.cpp, so `run` and the recorder agree.
"""

import ctypes

from xfertrace.installation import launcher_library


def rank_among_several() -> int | None:
    ask = ctypes.CDLL(str(launcher_library())).xft_rank_among_several
    ask.restype = ctypes.c_int64
    rank: int = ask()
    return rank if rank >= 0 else None

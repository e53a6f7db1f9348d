"""Turns recorded addresses into source locations, and copies into named arrays.

A copy in compiled code is named from two kinds of evidence, which compiled.py checks against each
other. The source text gives candidates: the expression in the copy call, followed outward through
helper functions (by_source.py). The recorder's search of registers, stack and static data gives
holders: the variables that held the copied pointer at the call (holders.py). buffers.py then gives
all copies of one buffer the best name that any of them, or its allocation, has. Python code is
named from its syntax tree and its live objects (python/), and OpenACC and OpenMP from their
directives (directives.py). description.py looks behind any pinned buffer for the user's array.

No name is better than a wrong one, so evidence that fits two arrays names neither. Frames are
listed innermost first throughout.
"""

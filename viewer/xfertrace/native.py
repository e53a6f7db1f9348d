"""The C interface of viewer/native."""

import ctypes
import enum
import functools
import os
from ctypes import (
    POINTER,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint64,
    c_void_p,
)
from pathlib import Path

from xfertrace.errors import XfertraceError, shortage_in
from xfertrace.installation import viewer_library


class ColumnType(enum.IntEnum):
    INTEGER = 0
    BOOLEAN = 1
    TEXT = 2
    BYTES = 3
    INTEGERS = 4


class ColumnView(ctypes.Structure):
    _fields_ = (
        ("table", c_char_p),
        ("name", c_char_p),
        ("type", c_int32),
        ("rows", c_int64),
        ("values", c_void_p),
        ("value_bytes", c_int64),
        ("offsets", c_void_p),
    )


class Batch(ctypes.Structure):
    _fields_ = (
        ("error", c_char_p),
        ("columns", POINTER(ColumnView)),
        ("column_count", c_int64),
        ("is_last", c_bool),
        ("is_cut", c_bool),
        ("damaged_parts", c_uint64),
        ("lost_calls", c_uint64),
        ("exit_time", c_uint64),
    )


class FileRequest(ctypes.Structure):
    _fields_ = (
        ("path", c_char_p),
        ("process", c_int64),
        ("start", c_int64),
        ("end", c_int64),
        ("devices", POINTER(c_int64)),
        ("device_count", c_int64),
        ("snapshot", c_char_p),
        ("snapshot_size", c_size_t),
        ("ranges", POINTER(c_int64)),
        ("range_count", c_int64),
    )


class Tabulation(ctypes.Structure):
    _fields_ = (
        ("files", POINTER(FileRequest)),
        ("file_count", c_int64),
        ("directory", c_char_p),
        ("scratch_directory", c_char_p),
        ("buffer_bytes", c_int64),
        ("has_threads", c_bool),
        ("is_cancelled", c_bool),
        ("file", c_int64),
        ("share_of_file", c_double),
        ("error_number", c_int32),
        ("error", c_char * 256),
    )


# These have the same names in `Edit` of analysis/replay.py.
_EDIT_INTEGERS = (
    "traits",
    "least_span",
    "skipped",
    "most",
    "actions",
    "latency",
    "gap_before",
    "gap_after",
)
_EDIT_REALS = ("rate", "scale")
REPLAY_EDIT_FIGURES = _EDIT_INTEGERS + _EDIT_REALS


class ReplayEdit(ctypes.Structure):
    _fields_ = (
        ("scenario", c_int64),
        ("targets", POINTER(c_int64)),
        ("target_count", c_int64),
        ("is_by_stack", c_bool),
        *((name, c_int64) for name in _EDIT_INTEGERS),
        *((name, c_double) for name in _EDIT_REALS),
    )


class ReplayScenario(ctypes.Structure):
    _fields_ = (
        ("keeps_tracer", c_bool),
        ("drops_unexplained", c_bool),
        *((name, c_int64) for name in ("end", "stretch", "asleep", "drift", "edited_calls")),
    )


def _integers(names: str) -> list[tuple[str, type[c_int64]]]:
    return [(name, c_int64) for name in names.split()]


class ReplaySpan(ctypes.Structure):
    _fields_ = _integers("start finish before")


class ReplayRequest(ctypes.Structure):
    _fields_ = (
        ("directory", c_char_p),
        *((name, c_int64) for name in ("steps_from", "steps_until")),
        *((name, c_int64) for name in ("slots", "engines", "pacing_thread")),
        ("scenarios", POINTER(ReplayScenario)),
        ("scenario_count", c_int64),
        ("edits", POINTER(ReplayEdit)),
        ("edit_count", c_int64),
        ("counted", POINTER(ReplaySpan)),
        ("counted_count", c_int64),
        ("work_ends", POINTER(c_int64)),
        ("work_end_count", c_int64),
    )


class ReplayPart(ctypes.Structure):
    _fields_ = _integers("saving edited_calls first_edited last_edited")


class ReplayTimes(ctypes.Structure):
    _fields_ = _integers("end_before end start finish staging work_start work_finish work_delay")


class ReplayCall(ctypes.Structure):
    _fields_ = (*_integers("traced_start stack"), ("before", ReplayTimes), ("after", ReplayTimes))


class ReplayExcerpt(ctypes.Structure):
    _fields_ = (
        *_integers("start finish"),
        ("calls", POINTER(ReplayCall)),
        *_integers("capacity count"),
    )


class Place(enum.IntEnum):
    REGISTER = 0
    FRAME = 1
    STATIC = 2


class Declared(enum.IntEnum):
    FUNCTION = 0
    PARAMETER = 1
    LOCAL = 2
    MEMBER = 3
    GLOBAL = 4
    THIS = 5


class TypeKind(enum.IntEnum):
    OTHER = 0
    NUMBER = 1
    UNSIGNED_64 = 2
    POINTER = 3
    REFERENCE = 4
    ARRAY = 5
    DESCRIPTOR = 6
    RECORD = 7


REGISTERS = 32
Depths = c_uint64 * REGISTERS


class SightedPlace(ctypes.Structure):
    _fields_ = (
        ("place", c_uint8),
        ("offset", c_int64),
        ("call_address", c_uint64),
        ("depths", Depths),
    )


class SliceArgument(ctypes.Structure):
    _fields_ = (("key", c_int64), ("is_text", c_bool), ("values", c_void_p))


class Slices(ctypes.Structure):
    _fields_ = (
        ("categories", c_void_p),
        ("names", c_void_p),
        ("flow_offsets", c_void_p),
        ("flows", c_void_p),
        ("arguments", POINTER(SliceArgument)),
        ("argument_count", c_size_t),
        ("tracks", c_void_p),
    )


class SliceTimes(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("processes", "kinds", "owners")),
        *((name, c_void_p) for name in ("starts", "finishes", "waits")),
        ("count", c_size_t),
    )


class NewLane(ctypes.Structure):
    _fields_ = (("process", c_int64), ("kind", c_int64), ("owner", c_int64), ("is_first", c_bool))


class Placed(ctypes.Structure):
    _fields_ = (
        ("events", c_void_p),
        ("event_count", c_size_t),
        ("new_lanes", POINTER(NewLane)),
        ("new_lane_count", c_size_t),
    )


PacketsCallback = ctypes.CFUNCTYPE(None, c_void_p, c_size_t)
FrameCallback = ctypes.CFUNCTYPE(None, c_char_p, c_char_p, c_int, c_int)
TailCallback = ctypes.CFUNCTYPE(None, c_uint64, c_char_p)
SymbolCallback = ctypes.CFUNCTYPE(None, c_char_p)
HolderCallback = ctypes.CFUNCTYPE(
    None, c_char_p, c_uint64, c_int64, c_bool, c_int, c_char_p, c_int, c_char_p
)
TypeCallback = ctypes.CFUNCTYPE(
    None, c_int32, c_char_p, c_char_p, c_uint64, c_uint64, c_bool, c_bool
)
MemberCallback = ctypes.CFUNCTYPE(None, c_char_p, c_uint64, c_uint64, c_bool)
ListCallback = ctypes.CFUNCTYPE(None, c_size_t)
DeclarationCallback = ctypes.CFUNCTYPE(
    None, c_int32, c_char_p, c_char_p, c_int, c_uint64, c_bool, c_bool
)

# The result type, then the argument types.
_SIGNATURES = {
    "xft_trace_open": (c_void_p, c_char_p),
    "xft_trace_take_snapshot": (c_void_p, c_void_p, POINTER(c_size_t)),
    "xft_trace_take_excerpt": (c_void_p, c_void_p, c_int64, c_int64, POINTER(c_size_t)),
    "xft_trace_use_snapshot": (None, c_void_p, c_char_p, c_size_t),
    "xft_trace_read": (None, c_void_p, POINTER(Batch)),
    "xft_trace_decode": (None, c_void_p, c_uint64, c_char_p, c_size_t, POINTER(Batch)),
    "xft_trace_close": (None, c_void_p),
    "xft_tabulate": (None, POINTER(Tabulation)),
    "xft_least_excess_ns": (c_int64,),
    "xft_large_copy_bytes": (c_int64,),
    "xft_replay": (c_int, POINTER(ReplayRequest)),
    "xft_replay_parts": (c_int, POINTER(ReplayRequest), c_void_p, c_int64, POINTER(ReplayPart)),
    "xft_replay_excerpts": (c_int, POINTER(ReplayRequest), POINTER(ReplayExcerpt)),
    "xft_digest": (c_int, c_int, c_char_p),
    "xft_lanes_open": (c_void_p,),
    "xft_lanes_close": (None, c_void_p),
    "xft_lanes_place": (c_bool, c_void_p, POINTER(SliceTimes), POINTER(Placed)),
    "xft_encode_track_events": (None, POINTER(Slices), c_void_p, c_size_t, PacketsCallback),
    "xft_binary_open": (c_void_p, c_char_p),
    "xft_binary_close": (None, c_void_p),
    "xft_binary_build_id": (c_char_p, c_void_p),
    "xft_binary_has_dwarf": (c_bool, c_void_p),
    "xft_binary_debug_link": (c_char_p, c_void_p),
    "xft_binary_symbol": (c_char_p, c_void_p, c_uint64),
    "xft_binary_checksum": (c_char_p, c_void_p, c_uint64, c_char_p),
    "xft_demangle": (c_char_p, c_char_p),
    "xft_binary_declaration_lists": (None, c_void_p, c_uint64, c_int, ListCallback),
    "xft_binary_declarations_in": (None, c_void_p, c_size_t, DeclarationCallback),
    "xft_binary_tail_calls": (None, c_void_p, c_void_p, c_uint64, TailCallback),
    "xft_binary_frames": (None, c_void_p, c_uint64, FrameCallback),
    "xft_binary_holders": (None, c_void_p, POINTER(SightedPlace), HolderCallback),
    "xft_binary_is_in_sight": (c_bool, c_void_p, c_uint64, c_int, c_char_p),
    "xft_binary_type": (None, c_void_p, c_uint64, TypeCallback, MemberCallback),
    "xft_binary_is_folded": (c_bool, c_void_p, c_uint64),
    "xft_binary_has_types": (c_bool, c_void_p, c_uint64),
    "xft_binary_symbols": (None, c_void_p, c_uint64, SymbolCallback),
    "xft_binary_address_of": (c_uint64, c_void_p, c_char_p),
}


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(viewer_library()))
    except OSError as error:
        missing = XfertraceError(f"{error}; the viewer needs libdw (Debian: libdw1)")
        raise shortage_in(str(error)) or missing from None
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype = result
        function.argtypes = arguments
    return loaded


def demangled(symbol: bytes) -> bytes:
    return bytes(library().xft_demangle(symbol))


def digest_of(path: Path) -> str:
    digest = ctypes.create_string_buffer(16)
    with path.open("rb", buffering=0) as file:
        if error := library().xft_digest(file.fileno(), digest):
            raise OSError(error, os.strerror(error))
    return digest.raw.hex()

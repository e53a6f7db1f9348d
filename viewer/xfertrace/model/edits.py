"""A fix, as the changes that replay makes to a run's calls."""

import enum
from dataclasses import dataclass


class Trait(enum.IntFlag):
    """What an edit can select copies by. The values are those of viewer/native/replay/step.h."""

    ANY = 0
    LARGE = 1 << 1
    PAGEABLE = 1 << 2
    STAGED = 1 << 3
    HAS_ROWS = 1 << 4
    CAN_JOIN = 1 << 6
    MAY_STRIDE = 1 << 7


class Action(enum.IntFlag):
    """The values are those of viewer/native/replay/replay_api.h."""

    NONE = 0
    # The call goes, with its latency and any wait that is made for it at once.
    DROP_CALL = 1 << 0
    UNSTAGE = 1 << 1
    # The call returns once the copy is queued, and nothing waits for it at once.
    UNBLOCK = 1 << 2
    # The memory is pinned, so a call that was asked not to block does not.
    PIN = 1 << 3
    LEAVE_LEGACY_STREAM = 1 << 4
    # The copy waits for no earlier work, and for no other copy on the link.
    DETACH = 1 << 5
    # The copy has a stream of its own, and runs a step ahead of the kernels or behind them.
    OVERLAP = 1 << 6
    # The copy lets others use the link meanwhile.
    YIELD = 1 << 7
    # The call loses any delay whose cause replay does not know.
    DROP_UNEXPLAINED = 1 << 8


@dataclass(frozen=True)
class Edit:
    """A change to some of a run's calls."""

    # It is for the transfers of these merged groups, or for the other calls from these stacks.
    groups: tuple[int, ...] = ()
    stacks: tuple[int, ...] = ()
    # Of those, it takes the calls with all these traits, and that lasted this long with their wait.
    traits: Trait = Trait.ANY
    least_span: int = 0
    # It then leaves the first few as they are, and changes at most so many.
    skipped: int = 0
    most: int = 2**62

    actions: Action = Action.NONE
    # A copy's time is its `latency` and the time of its bytes. That is cut to what they take at
    # `rate`, in bytes a nanosecond, and then multiplied by `scale`.
    latency: int = 0
    rate: float = 0
    scale: float = 1
    # As much of the program's own time, just before and just after each call, goes too.
    gap_before: int = 0
    gap_after: int = 0


Scenario = tuple[Edit, ...]

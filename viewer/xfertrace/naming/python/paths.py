"""The paths from Python variables to a copied array, as the recorder's inspections give them.

PyTorch stores `model.fc.weight` as `model._modules['fc']._parameters['weight']`. This turns such a
path back into what the user would write, and splits it into an array and a part.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xfertrace.text import printable
from xfertrace.trace.database import Row

# A dictionary with more entries is one array with parts, like a checkpoint. A smaller one has a row
# for each entry, like a batch.
_MOST_SEPARATE_ENTRIES = 16
_TRAITS = ("is_whole", "is_on_device", "is_converted", "is_uniform", "segments")
_TABLES_OF_MODULE = ("_modules", "_parameters", "_buffers")
# Flax keeps a model in nested dictionaries, whose innermost keys are these.
_KEYS_OF_FLAX = ("kernel", "bias", "scale", "embedding", "mean", "var")


class Step(NamedTuple):
    """A `Reference` of proto/trace.proto, from its holder to the next object."""

    kind: str
    name: str
    number: int
    holder: str
    holder_length: int
    holder_class: str

    def __str__(self) -> str:
        if self.kind == "ATTRIBUTE":
            return f".{self.name}"
        if self.kind == "KEY":
            return f"[{self.name!r}]"
        return f"[{self.number}]" if self.kind == "INDEX" else f"[#{self.number}]"

    @property
    def is_private(self) -> bool:
        return self.kind == "ATTRIBUTE" and self.name.startswith("_")

    @property
    def is_key_of_weight(self) -> bool:
        return self.kind == "KEY" and ("." in self.name or self.name in ("weight", "bias"))

    @property
    def is_into_collection(self) -> bool:
        if self.kind == "KEY":
            return self.holder_length > _MOST_SEPARATE_ENTRIES or "." in self.name
        return self.kind != "ATTRIBUTE" or self.holder == "MODULE"


class Form(NamedTuple):
    """Each is None if it is unknown, or varies."""

    shape: tuple[int, ...] | None
    dtype: str | None


@dataclass(frozen=True)
class Path:
    variable: str
    is_global: bool
    # Its Python frame, counted from the innermost.
    depth: int
    steps: tuple[Step, ...]
    form: Form
    # These five are fields of `PythonArray` in proto/trace.proto.
    is_whole: bool
    is_on_device: bool
    is_converted: bool
    is_uniform: bool
    segments: int
    # The other ways in which the variable's own object was reached, each by its last step.
    also_reached_by: frozenset[Step] = frozenset()

    def text(self, length: int) -> str:
        """The variable and its first steps."""
        return self.variable + "".join(map(str, self.steps[:length]))

    def length_of(self, text: str) -> int | None:
        """How many steps make up an expression, if the path begins with it."""
        if not text.startswith(self.variable):
            return None
        return next((n for n in range(len(self.steps) + 1) if self.text(n) == text), None)

    @functools.cached_property
    def array_length(self) -> int:
        """How many steps lead to the array. The others lead to a part of it. Only an object's own
        methods would name its private attributes."""
        for length, step in enumerate(self.steps):
            is_own = length == 0 and self.variable == "self"
            if step.is_into_collection or (step.is_private and not is_own):
                return length
            if self._is_into_nested_weights(self.steps[length:]):
                return length
        return len(self.steps)

    @staticmethod
    def _is_into_nested_weights(steps: tuple[Step, ...]) -> bool:
        is_nested = len(steps) > 1 and all(step.kind == "KEY" for step in steps)
        return is_nested and steps[-1].name in _KEYS_OF_FLAX

    @property
    def is_into_module(self) -> bool:
        """Whether the array that it names is a model."""
        return any(step.holder == "MODULE" for step in self.steps[self.array_length :][:1])

    @property
    def is_to_named_part(self) -> bool:
        """Whether it ends at a model's weight or a dictionary's entry, and not in a list."""
        is_entry = bool(self.steps) and self.steps[-1].kind == "KEY"
        return is_entry or any(step.holder == "MODULE" for step in self.steps)

    @property
    def is_roundabout(self) -> bool:
        """Whether it leaves its array through a private attribute, for an object that is no part of
        it. Lightning gives a model its trainer that way, and so the optimizer and the batches."""
        rest = list(
            itertools.dropwhile(lambda s: not s.is_private, self.steps[self.array_length :])
        )
        leaves = any(
            step.kind == "ATTRIBUTE" and step.holder != "MODULE" and not step.is_private
            for step in rest[1:]
        )
        return leaves and not rest[-1].is_key_of_weight

    def part_after(self, length: int) -> str | None:
        """The name that the rest of the path has in its collection, as in a `state_dict`."""
        steps = self.steps[length:]
        # An object that only wraps the array has no parts.
        if all(step.is_private for step in steps):
            return None
        # A library that keeps a model's weights in a dictionary of its own, as accelerate does to
        # offload them, has them under their own names.
        is_wrapped = steps[-1].kind == "KEY" and all(step.is_private for step in steps[:-1])
        if is_wrapped or (steps[-1].is_key_of_weight and any(step.is_private for step in steps)):
            return steps[-1].name
        first = steps[0].name if steps[0].kind in ("ATTRIBUTE", "KEY") else str(steps[0])
        return first + "".join(map(str, steps[1:]))


def _as_written(step: Step, rest: tuple[Step, ...]) -> tuple[Step, ...]:
    """Puts a step before the rest of its path, which is already as the user would write it."""
    if step.kind == "ATTRIBUTE" and rest:
        is_table = step.holder == "MODULE" and step.name in _TABLES_OF_MODULE
        if rest[0].kind == "KEY" and (is_table or step.name == "__dict__"):
            return _as_written(step._replace(name=rest[0].name), rest[1:])
        if step.holder == "USER_DICT" and step.name == "data":
            return rest
    return step, *rest


def paths_in(arrays: Sequence[Row], references: Sequence[Row]) -> Iterator[Path]:
    """The arguments are an inspection's two lists, in order."""
    # For each array, and then for each reference's holder: its array, and the steps to that.
    ways: list[tuple[Row, tuple[Step, ...]] | None] = [(array, ()) for array in arrays]
    variables: list[tuple[Path, int]] = []
    into: dict[int, set[Step]] = {}
    for row in references:
        target, name = row["target"], printable(row["name"])
        way = ways[target] if target < len(ways) else None
        is_variable = row["kind"] in ("LOCAL", "GLOBAL")
        if way and is_variable:
            array, steps = way
            shape = tuple(array["shape"]) if array["has_shape"] else None
            form = Form(shape, printable(array["dtype"]) or None)
            traits = {trait: array[trait] for trait in _TRAITS}
            path = Path(name, row["kind"] == "GLOBAL", row["index"], steps, form, **traits)
            variables.append((path, target))
        if not way or is_variable:
            ways.append(None)
            continue
        holder = row["holder"], row["holder_length"], printable(row["holder_class"])
        step = Step(row["kind"], name, row["index"], *holder)
        into.setdefault(target, set()).add(step)
        ways.append((way[0], _as_written(step, way[1])))
    # Two objects can be one array, as a parameter and its entry in a `state_dict()` are.
    whole = [number for number, array in enumerate(arrays) if array["is_whole"]]
    for path, target in variables:
        same = whole if target in whole else [target]
        steps_in = frozenset(step for number in same for step in into.get(number, ()))
        yield replace(path, also_reached_by=steps_in)

"""Devices are identified by UUID, because each process may number them differently."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xfertrace.text import printable


def uuid_text(stored: bytes) -> str | None:
    """Formats a UUID as nvidia-smi does, without "GPU-". Returns None if the driver gave none."""
    return str(uuid.UUID(bytes=stored)) if len(stored) == 16 and any(stored) else None


@dataclass(frozen=True)
class Device:
    """A device, with the number that one process knew it by."""

    api: str
    ordinal: int
    name: str
    uuid: str | None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Device":
        return cls(row["api"], row["ordinal"], printable(row["name"]), uuid_text(row["uuid"]))

    def identity(self, host: str | None) -> object:
        return self.uuid or (host, self.api, self.ordinal, self.name)

    @property
    def short_id(self) -> str:
        return self.uuid[:8] if self.uuid else f"device {self.ordinal}"

    def __str__(self) -> str:
        return f"{self.name} ({self.short_id})"

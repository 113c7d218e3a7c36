"""Device names, whole or partial."""

from __future__ import annotations

import re
from typing import Any

_FIELDS = ("job", "replica", "task", "device_type", "device_index")
_TASK_PART = re.compile(r"(job|replica|task):([^:]+)")
_DEVICE_PART = re.compile(r"(?:device:(\w+)|(cpu|gpu))(?::(\d+|\*))?", re.IGNORECASE)


class DeviceSpec:
    """A device's name in parts, any of which may be left open."""

    def __init__(
        self,
        job: str | None = None,
        replica: int | None = None,
        task: int | None = None,
        device_type: str | None = None,
        device_index: int | None = None,
    ) -> None:
        self.job = job
        self.replica, self.task, self.device_index = (
            None if n is None else int(n) for n in (replica, task, device_index)
        )
        self.device_type = device_type.upper() if device_type in ("cpu", "gpu") else device_type

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        """Parse a name such as `/gpu:0` or `/job:worker/task:1/device:CPU:0`."""
        fields: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            if match := _TASK_PART.fullmatch(part):
                fields[match[1]] = match[2]
            elif not (match := _DEVICE_PART.fullmatch(part)):
                raise ValueError(f"Unknown attribute: '{part.split(':')[0]}' in '{spec}'")
            elif "device_type" in fields:
                raise ValueError(f"Cannot specify multiple device types: {spec}")
            else:
                fields.update(
                    device_type=match[1] or match[2].upper(), device_index=None if match[3] == "*" else match[3]
                )
        return cls(**fields)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """Take all parts from a name, in place."""
        vars(self).update(vars(self.from_string(spec)))
        return self

    def to_string(self) -> str:
        parts = [f"/{field}:{getattr(self, field)}" for field in _FIELDS[:3] if getattr(self, field) is not None]
        if self.device_type is not None:
            parts.append(f"/device:{self.device_type}:{'*' if self.device_index is None else self.device_index}")
        return "".join(parts)

    def replace(self, **kwargs: Any) -> DeviceSpec:
        """A copy with some parts changed."""
        return DeviceSpec(**{**vars(self), **kwargs})

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """A copy in which the parts that `dev` sets win."""
        return self.replace(**{field: value for field, value in vars(dev).items() if value is not None})

    def merge_from(self, dev: DeviceSpec) -> None:
        """Take the parts that `dev` sets, in place."""
        vars(self).update(vars(self.make_merged_spec(dev)))

    def matches(self, name: str) -> bool:
        """Whether the device with this full name has every part that is set here."""
        return self.from_string(name).make_merged_spec(self).to_string() == name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())

"""What `gpugraph check` has found, and what follows from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpugraph.api import _missing
from gpugraph.cli import lookups
from gpugraph.cli.used_names import Fault
from gpugraph.patches import advice


class Finding(NamedTuple):
    """One line of the report."""

    place: str
    message: str
    fault: Fault | None = None  # None for a file or cell that could not be checked
    name: str = ""  # the name or op
    is_certain: bool = False  # it stops every run of its file


class Report:
    """The findings in each file, and the old names that the files use and a patch restores."""

    def __init__(self) -> None:
        self._files: dict[Path, Sequence[Finding]] = {}
        self.restored: set[str] = set()

    def add(self, path: Path, findings: Sequence[Finding]) -> None:
        """Records a file that has been checked."""
        self._files[path] = findings

    def _with(self, fault: Fault | None) -> dict[Path, list[Finding]]:
        found = {path: [each for each in findings if each.fault is fault] for path, findings in self._files.items()}
        return {path: findings for path, findings in found.items() if findings}

    def _all_with(self, fault: Fault) -> list[Finding]:
        return [finding for findings in self._with(fault).values() for finding in findings]

    @property
    def status(self) -> int:
        """The exit status."""
        return 2 if self._with(None) or not self._files else int(any(self._files.values()))

    def conclusion(self) -> Iterator[str]:
        """The lines that follow the findings: what to do, the counts, and last the verdict."""
        if not self._files:
            yield "There is no script, notebook or graph to check."
            return
        missing = {finding.name for finding in self._all_with(Fault.MISSING)}
        if self.restored:
            yield f"Gone from their libraries, but restored by the runner: {', '.join(sorted(self.restored))}."
        paths = (lookups.path_of(name) for name in missing if name.startswith("tf."))
        for subject in sorted(set(filter(None, map(_missing.subject_of, paths)))):
            yield f"{subject} outside what gpugraph does."
        if self._with(Fault.PYTHON_2):
            yield advice.PYTHON_2
        counts = [
            f"{_counted(len(missing), 'name')} missing" if missing else "no missing name found",
            (calls := len(self._all_with(Fault.ARGUMENT))) and f"{_counted(calls, 'argument')} refused",
            (old := len(self._with(Fault.PYTHON_2))) and f"{old} with Python 2",
            (unread := len(self._with(None))) and f"{unread} could not be checked",
        ]
        yield f"{_counted(len(self._files), 'file')}: {'; '.join(map(str, filter(None, counts)))}."
        yield f"Verdict: {self._verdict()}."

    def _verdict(self) -> str:
        faulty = {path for fault in Fault for path in self._with(fault)}
        stopped = [path for path in self._files if any(finding.is_certain for finding in self._files[path])]
        if stopped:
            others = f" and {_counted(len(stopped) - 1, 'other file')}" if stopped[1:] else ""
            rest = "; the other faults stop a run that reaches them" if len(faulty) > len(stopped) else ""
            return f"{stopped[0]}{others} will not run{rest}"
        if faulty:
            return "it may run, but stops if it reaches one of the lines above"
        if self._with(None):
            return "unknown, since not all of it could be read"
        return "it should run, as far as its source shows"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"

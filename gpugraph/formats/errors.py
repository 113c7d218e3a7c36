"""Errors of the file readers. A missing file is a plain FileNotFoundError."""

import os

from gpugraph.formats.text import utf8_text

StrPath = str | os.PathLike[str]
FilePath = StrPath | bytes  # what TensorFlow's functions take


class DamagedFileError(ValueError):
    """A file exists but does not hold what its format promises."""

    def __init__(self, path: StrPath, reason: str) -> None:
        self.path = os.fspath(path)
        self.reason = reason
        super().__init__(self.path, reason)

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class TruncatedRecordError(DamagedFileError):
    """A record file ends inside a record, as an event file does while it is being written."""


def describe_foreign(head: bytes) -> str | None:
    """Says what a file that starts with `head` is, if a failed download or an editor left it that way."""
    try:
        text = utf8_text(head).lstrip().lower()
    except UnicodeError as error:
        return str(error)
    if not head:
        return "the file is empty"
    if text.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the data; run `git lfs pull`"
    if text.startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
        return "this is an HTML or XML page, probably the error page of a failed download"
    return None

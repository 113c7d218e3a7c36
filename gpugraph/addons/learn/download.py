"""Downloads data files, which appear under their names only when whole and checked."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeVar

from gpugraph.formats import atomic
from gpugraph.formats.errors import DamagedFileError
from gpugraph.framework import errors

_T = TypeVar("_T")
MAX_DOWNLOAD_BYTES = 1 << 31
_CHUNK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 30


def download(url: str, path: str, sha256: str | None, check: Callable[[str], object]) -> None:
    """Saves `url` as `path`, if it has the checksum (where one is known) and `check` raises no DamagedFileError."""
    import hashlib
    import http.client
    import urllib.request

    from tqdm import tqdm

    def over_network(call: Callable[[], _T]) -> _T:
        try:
            return call()
        except (OSError, http.client.HTTPException) as error:
            message = f"Could not download {url}: {error}. Get the file another way and put it at {path}."
            raise errors.UnavailableError(None, None, message) from None

    digest = hashlib.sha256()
    with (
        atomic.StagedFile(atomic.prepare_directory(path)) as staged,
        over_network(lambda: urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS)) as response,
    ):
        announced = response.headers.get("Content-Length", "")
        total = int(announced) if announced.isdecimal() else None
        with tqdm(desc=os.path.basename(path), total=total, unit="B", unit_scale=True) as progress:
            while chunk := over_network(lambda: response.read(_CHUNK_BYTES)):
                if max(total or 0, staged.file.tell() + len(chunk)) > MAX_DOWNLOAD_BYTES:
                    raise DamagedFileError(url, f"larger than the limit of {MAX_DOWNLOAD_BYTES} bytes")
                staged.file.write(chunk)
                digest.update(chunk)
                progress.update(len(chunk))
        staged.sync()
        try:
            check(staged.path)
        except DamagedFileError as error:
            raise DamagedFileError(url, error.reason) from None
        if sha256 not in (None, digest.hexdigest()):
            raise DamagedFileError(url, f"its SHA-256 is {digest.hexdigest()}, not {sha256}")
        staged.publish(path)


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    """The path of a file in a directory, to which it is first downloaded if it is not there."""
    path = os.path.join(work_directory, filename)
    if not os.path.exists(path):
        download(source_url, path, None, os.stat)
    return path

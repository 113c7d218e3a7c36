"""`pywrap_tensorflow.EventsWriter`, through which the loggers of reinforcement learning libraries write summaries."""

from __future__ import annotations

import platform
import time

from gpugraph.formats import protos
from gpugraph.formats.records import RecordWriter
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.platform.compat import as_text


class EventsWriter:
    """Writes events to a file whose name starts with `file_prefix`. The file is made when it is first needed."""

    def __init__(self, file_prefix: str | bytes) -> None:
        self._prefix = as_text(file_prefix)
        self._path = ""
        self._records: RecordWriter | None = None

    def _opened(self, suffix: str = "") -> RecordWriter:
        if self._records is None:
            now = time.time()
            self._path = f"{self._prefix}.out.tfevents.{int(now):010d}.{platform.node()}{suffix}"
            with translated_file_errors():
                self._records = RecordWriter(self._path)
            self.WriteEvent(protos.Event(wall_time=now, file_version="brain.Event:2"))
        return self._records

    def InitWithSuffix(self, suffix: str | bytes) -> None:
        """Makes the file now, with a name that ends in `suffix`."""
        self._opened(as_text(suffix))

    def FileName(self) -> bytes:
        """The file's path."""
        self._opened()
        return self._path.encode()

    def WriteEvent(self, event: protos.Event) -> None:
        """Adds an event."""
        self._opened().write(event.SerializeToString())

    def Flush(self) -> None:
        """Hands the events so far to the operating system."""
        if self._records is not None:
            self._records.flush()

    def Close(self) -> None:
        """Closes the file."""
        if self._records is not None:
            self._records.close()

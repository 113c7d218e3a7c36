"""Keeps the runner out of the traceback of a program that fails, and adds advice to it."""

import sys
from types import TracebackType


def hide_runner_frames() -> None:
    """Has `sys.excepthook` report the exception being handled without the frames of the module that caught it."""
    _, _, traceback = sys.exc_info()
    runner = traceback.tb_frame.f_globals if traceback else None
    while traceback is not None and traceback.tb_frame.f_globals is runner:
        traceback = traceback.tb_next
    report = sys.excepthook
    sys.excepthook = lambda kind, error, _: report(kind, error.with_traceback(traceback), traceback)


def add_advice() -> None:
    """Has `sys.excepthook` follow the traceback with advice, if there is any."""
    report = sys.excepthook

    def report_and_advise(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        report(kind, error, traceback)
        advise(error)

    sys.excepthook = report_and_advise


def advise(error: BaseException | None) -> None:
    """Prints the advice for an error, if there is any."""
    if isinstance(error, Exception):  # after Ctrl-C, an import here would keep Python from dying by the signal
        from gpugraph.patches import advice

        if text := advice.about_error(error):
            print(text, file=sys.stderr)

"""Keeps the runner out of the traceback of a program that fails."""

import sys


def hide_runner_frames() -> None:
    """Has `sys.excepthook` report the exception being handled without the frames of the module that caught it."""
    _, _, traceback = sys.exc_info()
    runner = traceback.tb_frame.f_globals if traceback else None
    while traceback is not None and traceback.tb_frame.f_globals is runner:
        traceback = traceback.tb_next
    report = sys.excepthook
    sys.excepthook = lambda kind, error, _: report(kind, error.with_traceback(traceback), traceback)

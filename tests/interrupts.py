"""Sends a signal at a chosen moment of a call."""

import gc
import itertools
import signal
import sys


def signalled(run, at_call, number):
    """Whether `run` made so many calls. Python handles signals as it enters a function or resumes a generator."""
    calls, previous = itertools.count(), sys.gettrace()

    def on_call(frame, *event):
        # Closing a generator expression is traced too, though no signal is handled there.
        if frame.f_code.co_name != "<genexpr>" and next(calls) == at_call:
            signal.raise_signal(number)

    gc.disable()  # a finalizer would swallow the handler's exception
    try:
        sys.settrace(on_call)
        run()
    finally:
        sys.settrace(previous)
        gc.enable()
    return next(calls) > at_call


def interrupted(run, at_call):
    """As `signalled`, for Ctrl-C, which must end `run`."""
    try:
        was_sent = signalled(run, at_call, signal.SIGINT)
    except KeyboardInterrupt:
        return True
    assert not was_sent, "the interrupt was lost"
    return False

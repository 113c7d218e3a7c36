"""`tf.app.run`."""

import logging
import sys
from collections.abc import Callable
from typing import Any


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    """Parses the flags, calls `main` (by default the script's) with the other arguments, and exits with its result."""
    from absl import app
    from absl import logging as absl_logging

    absl_logging.get_absl_handler().addFilter(_is_not_a_repeat)
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=_parse_known_flags)


def _parse_known_flags(argv: list[str]) -> list[str]:
    from absl import flags

    try:
        return flags.FLAGS(argv, known_only=True)
    except flags.Error as error:
        sys.exit(f"{argv[0]}: {error}\nPass --help to see the flags.")


def _is_not_a_repeat(record: logging.LogRecord) -> bool:
    """absl puts a handler on the root logger, which would print each line of `tf.logging` a second time."""
    from absl import logging as absl_logging

    return record.name != "tensorflow" or absl_logging.get_absl_handler().python_handler.stream is not sys.stderr

"""Prints the tensors of a checkpoint."""

from __future__ import annotations

import ast
import sys
from collections.abc import Sequence

import numpy as np

from gpugraph.addons.graph_tools.command_line import run_tool
from gpugraph.training.saving.checkpoint_reading import print_tensors_in_checkpoint_file


def _print(file_name: str, tensor_name: str, all_tensors: bool, all_tensor_names: bool, printoptions: str) -> None:
    """Print a checkpoint's tensors. --printoptions is one of NumPy's, such as threshold=100000."""
    if not file_name:
        raise ValueError("--file_name must give the prefix of a checkpoint.")
    settings = dict(each.split("=", 1) for each in printoptions.split())
    with np.printoptions(**{name: ast.literal_eval(value) for name, value in settings.items()}):
        print_tensors_in_checkpoint_file(file_name, tensor_name, all_tensors, all_tensor_names)


def main(argv: Sequence[str] | None = None) -> int:
    """The command line."""
    return run_tool(
        _print, argv, file_name="", tensor_name="", all_tensors=False, all_tensor_names=False, printoptions=""
    )


if __name__ == "__main__":
    sys.exit(main())

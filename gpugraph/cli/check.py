"""Says whether some programs or graphs will run, and lists what would stop them. It runs none of them."""

from __future__ import annotations

import argparse
import ast
import os
import pkgutil
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpugraph.cli import notebooks, python2
from gpugraph.cli.output import printable
from gpugraph.cli.report import Finding, Report
from gpugraph.cli.used_names import Fault, Use, failing_uses
from gpugraph.formats import protos
from gpugraph.formats.errors import DamagedFileError, describe_foreign
from gpugraph.formats.messages import read_message
from gpugraph.framework.graph_io.meta_graph import all_nodes
from gpugraph.framework.graph_io.node_defs import read_nodes
from gpugraph.framework.op_def import OP_DEFS

MAX_SOURCE_BYTES = 256 << 20  # a notebook holds its pictures too

_GRAPH_SUFFIXES = (".pb", ".pbtxt", ".meta")
_SUFFIXES = (".py", ".ipynb", *_GRAPH_SUFFIXES)
_NOT_THE_USERS = ("__pycache__", "node_modules", "site-packages")
_STATUS = "The exit status is 0 if nothing would stop them, 1 if something would, and 2 if a file could not be checked."


def main(argv: Sequence[str]) -> int:
    """Print the findings and a summary, and return the exit status."""
    parser = argparse.ArgumentParser(prog="gpugraph check", description=__doc__, epilog=_STATUS)
    parser.add_argument("paths", nargs="+", metavar="PATH", help=f"a directory, or a file: {' '.join(_SUFFIXES)}")
    given = list(map(Path, parser.parse_args(argv).paths))
    report = Report()
    for path in dict.fromkeys(file for each in given for file in (_walk(each) if os.path.isdir(each) else [each])):
        try:
            findings = _check(path, report.restored)
        except DamagedFileError as error:
            if path not in given and path.suffix.lower() in _GRAPH_SUFFIXES and not _holds_a_model(path):
                print(printable(f"{path}: skipped: {error.reason}"))  # label maps and configs have these suffixes too
                continue
            findings = [Finding(str(path), f"cannot be checked: {error.reason}")]
        except (OSError, ValueError) as error:
            findings = [Finding(str(path), f"cannot be checked: {getattr(error, 'strerror', error)}")]
        except (RecursionError, MemoryError):
            findings = [Finding(str(path), "cannot be checked: it is nested too deeply")]
        for finding in findings:
            print(printable(f"{finding.place}: {finding.message}"))
        report.add(path, findings)
    print(*map(printable, report.conclusion()), sep="\n")
    return report.status


def _walk(directory: Path) -> Iterator[Path]:
    """The files to check, without those of hidden directories and of environments."""
    unlisted: list[OSError] = []
    for parent, directories, files in os.walk(directory, onerror=unlisted.append):
        directories[:] = [name for name in sorted(directories) if not _is_foreign(Path(parent, name))]
        paths = (
            Path(parent, name)
            for name in sorted(files)
            if name.lower().endswith(_SUFFIXES) and not name.startswith(".")
        )
        yield from filter(os.path.isfile, paths)
    yield from (Path(error.filename) for error in unlisted)  # opening them fails too, which is then reported


def _is_foreign(directory: Path) -> bool:
    is_environment = any(os.path.exists(directory / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return is_environment or directory.name.startswith(".") or directory.name in _NOT_THE_USERS


def _check(path: Path, restored: set[str]) -> list[Finding]:
    if path.suffix.lower() in _GRAPH_SUFFIXES:
        return [finding for graph, ops in _graphs(path) for finding in _check_graph(path, graph, ops)]
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise ValueError(f"it is past the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    content = path.read_bytes()
    if content and (reason := describe_foreign(content[:256])):
        raise ValueError(reason)
    with warnings.catch_warnings(action="ignore"):  # of the checked code's escapes, and of deprecated names
        is_notebook = path.suffix.lower() == ".ipynb"
        trees, findings = _parse_notebook(path, content) if is_notebook else _parse_script(path, content)
        uses, patched = failing_uses(list(trees.values()), _modules_in(path.parent))
    restored.update(patched)
    places = list(trees)
    return findings + [_finding(places[use.tree], use) for use in uses]


def _modules_in(directory: Path) -> frozenset[str]:
    return frozenset(module.name for module in pkgutil.iter_modules([str(directory.absolute())]))


def _parse_script(path: Path, content: bytes) -> tuple[dict[str, ast.Module], list[Finding]]:
    try:
        return {str(path): ast.parse(content)}, []
    except SyntaxError as error:
        tree = python2.parse(content.decode("latin-1").removeprefix("\xef\xbb\xbf"))
        return {str(path): tree} if tree else {}, [_not_python_3(str(path), error, tree)]


def _parse_notebook(path: Path, content: bytes) -> tuple[dict[str, ast.Module], list[Finding]]:
    findings = []
    trees = {}
    for number, source in notebooks.code_cells(content).items():
        place = f"{path}:cell {number}"
        try:
            trees[place] = notebooks.parse_cell(source)
        except SyntaxError as error:
            if tree := python2.parse(notebooks.without_magics(source)):
                trees[place] = tree
            findings.append(_not_python_3(place, error, tree))
    return trees, findings


def _not_python_3(place: str, error: SyntaxError, as_python_2: ast.Module | None) -> Finding:
    place = f"{place}:{error.lineno or 1}"
    if as_python_2 is None or "decode" in error.msg:
        return Finding(place, f"cannot be checked: it is not Python 3: {error.msg}")
    return Finding(place, f"Python 2 syntax: {error.msg}", Fault.PYTHON_2, is_certain=True)


def _finding(place: str, use: Use) -> Finding:
    name = re.sub(r"^tensorflow(_core)?\b", "tf", use.name).replace("()", "")
    messages = {
        Fault.MISSING: f"no {name}" + (f" ({use.detail})" if use.detail else ""),
        Fault.ARGUMENT: f"{name} {use.detail}",
        Fault.PYTHON_2: f"Python 2 name: {name}",
    }
    return Finding(f"{place}:{use.line}", messages[use.fault], use.fault, name, use.is_certain)


def _holds_a_model(path: Path) -> bool:
    """Whether a file's name or neighbours show that it must be a graph."""
    return path.stem == "saved_model" or (path.suffix.lower() == ".meta" and path.with_suffix(".index").exists())


def _graphs(path: Path) -> list[tuple[protos.GraphDef, protos.OpList]]:
    """Each GraphDef in a file, with the op definitions of the TF that wrote it, if the file has them."""
    if path.stem == "saved_model":
        meta_graphs = list(read_message(path, protos.SavedModel).meta_graphs)
    elif path.suffix.lower() == ".meta":
        meta_graphs = [read_message(path, protos.MetaGraphDef)]
    else:
        meta_graphs = [protos.MetaGraphDef(graph_def=read_message(path, protos.GraphDef))]
    # Another kind of message may parse as a graph by chance.
    if not all(each.graph_def.node and all(node.op for node in each.graph_def.node) for each in meta_graphs):
        raise DamagedFileError(path, "it holds no graph")
    return [(each.graph_def, each.meta_info_def.stripped_op_list) for each in meta_graphs]


def _check_graph(path: Path, graph_def: protos.GraphDef, producer_ops: protos.OpList) -> Iterator[Finding]:
    unknown: dict[str, list[str]] = {}
    functions = {function.signature.name for function in graph_def.library.function}
    for node in all_nodes(graph_def):
        if node.op not in functions and node.op not in OP_DEFS:
            unknown.setdefault(node.op, []).append(node.name)
    text = path.read_bytes() if unknown and path.suffix.lower() == ".pbtxt" else b""
    for op, names in unknown.items():
        first = re.search(rb"""\bop: *["']%s["']""" % re.escape(op.encode()), text)
        line = f":{len(text[: first.end()].splitlines())}" if first else ""
        others = f" and {len(names) - 1} more" if names[1:] else ""
        yield Finding(f"{path}{line}", f"no op {op} (node '{names[0]}'{others})", Fault.MISSING, op, True)
    if not unknown:
        try:
            read_nodes(graph_def, producer_ops)
        except ValueError as error:  # an attr or a dtype that the op lacks here
            yield Finding(str(path), str(error), Fault.MISSING, str(error), True)

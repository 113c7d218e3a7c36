"""Finds the TensorFlow names that Python source uses and gpugraph lacks, without running it."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
from collections import ChainMap, deque
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import NamedTuple

from gpugraph.platform import modes

# What each import name stands for under `gpugraph SCRIPT`.
_ROOTS = {"tensorflow": "gpugraph.api", "horovod.tensorflow": "gpugraph.distribute", "gpugraph": "gpugraph"}
_ALWAYS_REFUSE = (modes.enable_eager_execution, modes.enable_v2_behavior)
_ABSENCE_ERRORS = {"AttributeError", "ImportError", "ModuleNotFoundError"}

Bindings = ChainMap[str, str | None]  # the dotted name that each variable stands for, if it is known
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Use(NamedTuple):
    """A dotted name, at a line of one of the trees that were read."""

    tree: int
    line: int
    name: str


def missing_uses(trees: Sequence[ast.Module]) -> list[Use]:
    """The uses of absent names in some trees that share their globals, as a notebook's cells do."""
    finder = _Finder()
    for finder.tree, tree in enumerate(trees):
        finder.visit(tree)
    finder.visit_functions()
    return sorted(set(finder.uses))


@functools.cache
def _is_missing(name: str) -> bool:
    root = _root_of(name)
    if root is None:
        return False
    found: object = importlib.import_module(_ROOTS[root])
    for part in name.removeprefix(root).split(".")[1:]:
        if not isinstance(found, ModuleType | type):
            return False  # an object such as FLAGS gets its attributes as the program runs
        if isinstance(found, ModuleType) and hasattr(found, "__path__") and not hasattr(found, part):
            with contextlib.suppress(ImportError):
                importlib.import_module(f"{found.__name__}.{part}")
        if not hasattr(found, part):
            return True
        found = getattr(found, part)
    return any(found is refusing for refusing in _ALWAYS_REFUSE)


def _root_of(name: str) -> str | None:
    return next((root for root in _ROOTS if f"{name}.".startswith(f"{root}.")), None)


class _Finder(ast.NodeVisitor):
    """Reads statements in order, and each function after the code round it, when the names that it sees are bound."""

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.tree = 0
        self._bindings: Bindings = ChainMap({"tf": "tensorflow"})  # `from utils import *` often brings it
        self._functions: deque[tuple[Function, Bindings, int]] = deque()
        self._enclosing = self._bindings  # what a function sees, which skips the bodies of classes
        self._added: set[str] = set()  # the names that the program itself sets on a module
        self._lookups = 0

    def visit_functions(self) -> None:
        while self._functions:
            function, outer, self.tree = self._functions.popleft()
            parameters = (node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg))
            self._bindings = self._enclosing = outer.new_child(dict.fromkeys(parameters))
            self._visit_all(function.body if isinstance(function.body, list) else [function.body])

    def _visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _dotted(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Attribute):
            owner = self._dotted(node.value)
            return owner and f"{owner}.{node.attr}"
        return self._bindings.get(node.id) if isinstance(node, ast.Name) else None

    def _use(self, name: str, line: int) -> None:
        self._lookups += _root_of(name) is not None
        if _is_missing(name) and not any(f"{name}.".startswith(f"{added}.") for added in self._added):
            self.uses.append(Use(self.tree, line, name))

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._use(alias.name, alias.lineno)
            top = alias.name.partition(".")[0]
            self._bindings[alias.asname or top] = alias.name if alias.asname else top

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            name = f"{'.' * node.level}{node.module}.{alias.name}".removesuffix(".*")
            self._use(name, alias.lineno)
            self._bindings[alias.asname or alias.name] = name

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._bindings[node.id] = None

    def visit_Attribute(self, node: ast.Attribute) -> None:
        name = self._dotted(node)
        if name and isinstance(node.ctx, ast.Load):
            self._use(name, node.lineno)
            return
        self.visit(node.value)
        if name:
            self._added.add(name)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._assign(node.targets, node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit(node.annotation)
        if node.value:
            self._assign([node.target], node.value)

    def _assign(self, targets: Sequence[ast.expr], value: ast.expr) -> None:
        self.visit(value)
        pairs = [(target, value) for target in targets]
        if isinstance(targets[0], ast.Tuple) and isinstance(value, ast.Tuple):
            pairs += zip(targets[0].elts, value.elts, strict=False)
        aliases = {target.id: self._dotted(source) for target, source in pairs if isinstance(target, ast.Name)}
        self._visit_all(targets)
        self._bindings.update(aliases)

    def _visit_function(self, node: Function) -> None:
        self.visit(node.args)
        self._functions.append((node, self._enclosing, self.tree))
        if not isinstance(node, ast.Lambda):
            self._visit_all([*node.decorator_list, node.returns])
            self._bindings[node.name] = None

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _visit_function

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._in_new_scope(ast.iter_child_nodes(node))
        self._bindings[node.name] = None

    def _visit_comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        clauses = [part for clause in node.generators for part in (clause.iter, clause.target, *clause.ifs)]
        self._in_new_scope([*clauses, *([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])])

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    def _in_new_scope(self, nodes: Iterable[ast.AST]) -> None:
        outer = self._bindings
        self._bindings = self._bindings.new_child()
        self._visit_all(nodes)
        self._bindings = outer

    def visit_Try(self, node: ast.Try) -> None:
        """Of a newer name and its fallback, only the one that would be used counts."""
        before = len(self.uses)
        lookups = self._lookups
        self._visit_all(node.body)
        fallbacks = [each for each in node.handlers if self._lookups > lookups and _is_fallback(each, node.body)]
        if fallbacks and len(self.uses) > before:
            del self.uses[before:]
            self._visit_all([*node.handlers, *node.finalbody])
        else:
            self._visit_all([*(each for each in node.handlers if each not in fallbacks), *node.orelse, *node.finalbody])

    def visit_If(self, node: ast.If) -> None:
        match node.test:
            case ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(part))]) if _root_of(self._dotted(owner) or ""):
                self.visit(owner)
                self._visit_all(node.orelse if _is_missing(f"{self._dotted(owner)}.{part}") else node.body)
            case _:
                self.generic_visit(node)


def _is_fallback(handler: ast.ExceptHandler, body: Sequence[ast.stmt]) -> bool:
    """Whether a handler carries on after a missing name. One that catches everything counts only round plain names."""
    if isinstance(handler.body[-1], ast.Raise):
        return False
    caught = (
        {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)} if handler.type else {"Exception"}
    )
    has_calls = any(isinstance(node, ast.Call) for statement in body for node in ast.walk(statement))
    return bool(caught & _ABSENCE_ERRORS) or ("Exception" in caught and not has_calls)

"""Finds the names and arguments that Python source uses and gpugraph lacks, without running it."""

from __future__ import annotations

import ast
import enum
import re
from collections import ChainMap, deque
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gpugraph.cli import conditions, lookups
from gpugraph.patches import advice

_ABSENCE_ERRORS = {"AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "TypeError"}

Bindings = ChainMap[str, str | None]  # the dotted name that each variable stands for, if it is known
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Fault(enum.IntEnum):
    """What is wrong with a use."""

    MISSING = enum.auto()
    ARGUMENT = enum.auto()
    PYTHON_2 = enum.auto()


class Use(NamedTuple):
    """A dotted name that would fail, at a line of one of the trees that were read."""

    tree: int
    line: int
    name: str
    fault: Fault
    detail: str
    is_certain: bool  # it is reached whenever its file is run


def failing_uses(trees: Sequence[ast.Module], own_modules: Collection[str] = ()) -> tuple[list[Use], set[str]]:
    """The uses that would fail in some trees that share their globals, as a notebook's cells do.

    Also gives the names that only a patch supplies. `own_modules` are the program's, and hide libraries of their names.
    """
    finder = _Finder(own_modules)
    for finder.tree, tree in enumerate(trees):
        finder.visit(tree)
    finder.visit_functions()
    return sorted(set(finder.uses)), finder.restored


class _Finder(ast.NodeVisitor):
    """Reads statements in order, and each function after the code round it, when the names that it sees are bound."""

    def __init__(self, own_modules: Collection[str]) -> None:
        self.uses: list[Use] = []
        self.restored: set[str] = set()
        self.tree = 0
        self._bindings: Bindings = ChainMap({"tf": "tensorflow"})  # `from utils import *` often brings it
        self._functions: deque[tuple[Function, Bindings, int]] = deque()
        self._enclosing = self._bindings  # what a function sees, which skips the bodies of classes
        self._added: set[str] = set()  # the names that the program itself sets on a module
        self._lookups = 0
        self._own_modules = own_modules
        self._has_star_import = False
        self._is_certain = True

    def visit_functions(self) -> None:
        self._is_certain = False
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
        if isinstance(node, ast.Call):
            kind = self._dotted(node.func)
            return f"{kind}()" if kind and lookups.root_of(kind) and isinstance(lookups.find(kind), type) else None
        return self._bindings.get(node.id) if isinstance(node, ast.Name) else None

    def _use(self, name: str, line: int) -> None:
        if not self._is_followed(name):
            return
        self._lookups += 1
        found = lookups.find(name)
        if found is lookups.MISSING:
            self._report(line, name, Fault.MISSING, lookups.hint(name))
        elif found is lookups.RESTORED:
            self.restored.add(name)

    def _is_followed(self, name: str) -> bool:
        is_added = any(f"{name}.".startswith(f"{added}.") for added in self._added)
        is_own = name.partition(".")[0] in self._own_modules and not lookups.root_of(name)
        return lookups.is_followed(name) and not is_added and not is_own

    def _report(self, line: int, name: str, fault: Fault, detail: str = "") -> None:
        self.uses.append(Use(self.tree, line, name, fault, detail, self._is_certain))

    def _import(self, module: str, line: int) -> None:
        if re.fullmatch(advice.PYTHON_2_MODULES, module) and module not in self._own_modules:
            self._lookups += 1
            self._report(line, module, Fault.PYTHON_2)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._import(alias.name, alias.lineno)
            self._use(alias.name, alias.lineno)
            top = alias.name.partition(".")[0]
            self._bindings[alias.asname or top] = alias.name if alias.asname else top

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self._import("." * node.level + (node.module or ""), node.lineno)
        for alias in node.names:
            self._has_star_import |= alias.name == "*"
            name = f"{'.' * node.level}{node.module}.{alias.name}".removesuffix(".*")
            self._use(name, alias.lineno)
            self._bindings[alias.asname or alias.name] = name

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._bindings[node.id] = None
        elif re.fullmatch(advice.PYTHON_2_BUILTINS, node.id) and node.id not in self._bindings:
            self._lookups += 1
            if not self._has_star_import:
                self._report(node.lineno, node.id, Fault.PYTHON_2)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        name = self._dotted(node.func)
        if name and self._is_followed(name):
            positional = sum(not isinstance(each, ast.Starred) for each in node.args)
            for refusal in lookups.refusals(name, positional, [each.arg for each in node.keywords if each.arg]):
                self._report(node.lineno, name, Fault.ARGUMENT, refusal)

    def visit_withitem(self, node: ast.withitem) -> None:
        self.generic_visit(node)
        name = self._dotted(node.context_expr) or ""
        if isinstance(node.optional_vars, ast.Name) and name.endswith(".Session()"):  # others may give something else
            self._bindings[node.optional_vars.id] = name

    def visit_Attribute(self, node: ast.Attribute) -> None:
        name = self._dotted(node)
        if name and isinstance(node.ctx, ast.Load):
            self._use(name, node.lineno)
            self._visit_all([_first_call(node)])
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
        lookups_before = self._lookups
        self._visit_all(node.body)
        fallbacks = [each for each in node.handlers if self._lookups > lookups_before and _is_fallback(each, node.body)]
        if fallbacks and len(self.uses) > before:
            del self.uses[before:]
            self._visit_all([*node.handlers, *node.finalbody])
        else:
            self._visit_either([each for each in node.handlers if each not in fallbacks], node.orelse)
            self._visit_all(node.finalbody)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        """A name of Python 2's here is the fallback for Python 2."""
        before = len(self.uses)
        self.generic_visit(node)
        self.uses[before:] = [use for use in self.uses[before:] if use.fault is not Fault.PYTHON_2]

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        for value in node.values:
            self.visit(value)
            if conditions.decide(value, self._dotted) is isinstance(node.op, ast.Or):
                break

    def _visit_choice(self, node: ast.If | ast.IfExp) -> None:
        self.visit(node.test)
        taken, other = (each if isinstance(each, list) else [each] for each in (node.body, node.orelse))
        is_main = ast.unparse(node.test) == "__name__ == '__main__'"
        answer = True if is_main else conditions.decide(node.test, self._dotted)
        if answer is None:
            self._visit_either(taken, other)
        else:
            self._visit_all(taken if answer else other)

    visit_If = visit_IfExp = _visit_choice

    def _visit_either(self, first: Sequence[ast.AST], second: Sequence[ast.AST]) -> None:
        """Afterwards, a variable that the two bind to different things is not known."""
        was_certain, self._is_certain = self._is_certain, False
        scope = self._bindings.maps[0]
        before = dict(scope)
        self._visit_all(first)
        after_first = dict(scope)
        scope.update(before)
        self._visit_all(second)
        scope.update({name: None for name, value in after_first.items() if scope[name] != value})
        self._is_certain = was_certain


def _first_call(node: ast.expr) -> ast.Call | None:
    """The call that a chain of attributes starts from."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node if isinstance(node, ast.Call) else None


def _is_fallback(handler: ast.ExceptHandler, body: Sequence[ast.stmt]) -> bool:
    """Whether a handler carries on after a missing name.

    One that catches everything counts only round plain names, or if it tries the same statement in another way.
    """
    if isinstance(handler.body[-1], ast.Raise):
        return False
    caught = (
        {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)} if handler.type else {"Exception"}
    )
    has_calls = any(isinstance(node, ast.Call) for statement in body for node in ast.walk(statement))
    is_retry = len(body) == len(handler.body) == 1 and isinstance(body[0], ast.Assign | ast.Return)
    is_retry &= type(body[0]) is type(handler.body[0])
    return bool(caught & _ABSENCE_ERRORS) or ("Exception" in caught and (is_retry or not has_calls))

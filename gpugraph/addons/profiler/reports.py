"""Parameters, floating-point operations and traced time, by name scope, by op type or by node."""

from __future__ import annotations

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from gpugraph.addons.profiler.flops import flops
from gpugraph.addons.profiler.options import TRAINABLE_VARS_PARAMS_STAT_OPTIONS, Options, ProfileOptionBuilder
from gpugraph.formats import protos
from gpugraph.formats.atomic import write_atomically
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.session.timeline import Timeline

Report = protos.GraphNodeProto | protos.MultiGraphNodeProto

_FIELDS = {"params": "parameters", "float_ops": "float_ops", "micros": "exec_micros"}  # by the options' word
_ROOT = "_TFProfRoot"

_log = logging.getLogger("tensorflow")


def profile(
    graph: Graph | None = None,
    run_meta: protos.RunMetadata | None = None,
    op_log: None = None,
    cmd: str = "scope",
    options: Mapping[str, Any] | Literal[0] = 0,
) -> Report:
    """A tree of counts, which is also printed; by default of the trainable variables' elements.

    `cmd` is "scope", "op" or "graph". Times come from the trace in `run_meta`. Memory is not measured.
    """
    if op_log is not None or cmd not in ("scope", "op", "graph"):
        raise NotImplementedError(f'profile takes no op_log, and only the cmds "scope", "op" and "graph", not {cmd!r}.')
    chosen = _checked(options or TRAINABLE_VARS_PARAMS_STAT_OPTIONS)
    graph = graph or get_default_graph()
    nodes = dict(_counted(graph, run_meta, chosen))
    if cmd == "op":
        report: Report = _by_type(graph, nodes, chosen)
    else:
        report = _by_scope(nodes, chosen, is_flat=cmd == "graph")
    form, _, path = chosen["output"].partition(":outfile=")
    text = "".join(_lines(report, chosen["select"]))
    if form == "stdout":
        print(text, end="")
    elif form == "file":
        write_atomically(path, text.encode())
    elif form == "timeline" and run_meta is not None:
        write_atomically(path, Timeline(run_meta.step_stats).generate_chrome_trace_format().encode())
    elif form != "none":
        raise NotImplementedError(f"The output {chosen['output']!r} is not supported, or needs run_meta.")
    return report


def print_model_analysis(
    graph: Graph,
    run_meta: protos.RunMetadata | None = None,
    op_log: None = None,
    tfprof_cmd: str = "scope",
    tfprof_options: Mapping[str, Any] | Literal[0] = 0,
) -> Report:
    """`profile`, as `tf.contrib.tfprof` spells it."""
    return profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)


def _checked(given: Mapping[str, Any]) -> Options:
    options = ProfileOptionBuilder().build() | dict(given)
    if path := options.get("dump_to_file"):
        options["output"] = f"file:outfile={path}"
    known = {*_FIELDS, "occurrence"}
    limits = [key.removeprefix("min_") for key, value in options.items() if key.startswith("min_") and value]
    if unknown := {*options["select"], *limits, options["order_by"]} - known - {"name"}:
        raise NotImplementedError(f"The profiler measures {', '.join(_FIELDS)}, but not {', '.join(sorted(unknown))}.")
    return options


def _matches(patterns: Iterable[str], *names: str) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in patterns for name in names)


def _counted(graph: Graph, run_meta: protos.RunMetadata | None, options: Options) -> Iterator[tuple[str, Counter[str]]]:
    """The counts of each node that is accounted for."""
    micros: Counter[str] = Counter()
    for device in run_meta.step_stats.dev_stats if run_meta else ():
        for stats in device.node_stats:
            micros[stats.node_name] += stats.all_end_rel_micros
    trainable = {var.op for var in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
    unknown = 0
    for op in graph.get_operations():
        if _matches(options["account_type_regexes"], op.type, op.device, "_trainable_variables" * (op in trainable)):
            count = flops(op)
            unknown += count is None
            elements = op.attrs["shape"].num_elements() if op._definition.is_variable else 0
            yield op.name, Counter(params=elements or 0, float_ops=count or 0, micros=micros[op.name])
    if unknown and "float_ops" in options["select"]:
        _log.warning("%d ops are not counted, because their shapes are not fully known.", unknown)


def _is_shown(name: str, totals: Counter[str], options: Options) -> bool:
    is_large = all(totals[word] >= options[f"min_{word}"] for word in _FIELDS)
    return (
        is_large and _matches(options["show_name_regexes"], name) and not _matches(options["hide_name_regexes"], name)
    )


def _fields(own: Counter[str], totals: Counter[str]) -> dict[str, Any]:
    return {field: own[word] for word, field in _FIELDS.items()} | {
        f"total_{field}": totals[word] for word, field in _FIELDS.items()
    }


def _ordered(nodes: Iterable[Any], options: Options) -> list[Any]:
    field = _FIELDS.get(options["order_by"])
    return sorted(nodes, key=lambda node: (-getattr(node, f"total_{field}") if field else 0, node.name))


def _by_scope(nodes: Mapping[str, Counter[str]], options: Options, is_flat: bool) -> protos.GraphNodeProto:
    below: dict[str, set[str]] = defaultdict(set)
    for name in nodes:
        while name:
            parent = "" if is_flat else name.rpartition("/")[0]
            below[parent].add(name)
            name = parent

    def visit(name: str, depth: int, is_started: bool) -> tuple[list[protos.GraphNodeProto], Counter[str]]:
        """The topmost nodes to show from here down, and what they add to the totals above."""
        is_started = is_started or _matches(options["start_name_regexes"], name)
        deeper = options["max_depth"] + 1 if _matches(options["trim_name_regexes"], name) else depth + 1
        results = [visit(child, deeper, is_started) for child in below[name]]
        children = _ordered((node for shown, _ in results for node in shown), options)
        inner = sum((totals for _, totals in results), Counter[str]())
        own = nodes.get(name, Counter())
        totals = inner + own
        if not name or (is_started and depth <= options["max_depth"] and _is_shown(name, totals, options)):
            return [protos.GraphNodeProto(name=name or _ROOT, children=children, **_fields(own, totals))], totals
        return children, inner if options["account_displayed_op_only"] else totals

    return visit("", 0, False)[0][0]


def _by_type(graph: Graph, nodes: Mapping[str, Counter[str]], options: Options) -> protos.MultiGraphNodeProto:
    members: dict[str, list[str]] = defaultdict(list)
    for name in nodes:
        members[graph.get_operation_by_name(name).type].append(name)
    shown = []
    everything: Counter[str] = Counter()
    for op_type, names in members.items():
        totals = sum((nodes[name] for name in names), Counter[str]())
        is_shown = len(names) >= options["min_occurrence"] and _is_shown(op_type, totals, options)
        if is_shown:
            each = [protos.GraphNodeProto(name=name, **_fields(nodes[name], nodes[name])) for name in names]
            shown.append(protos.MultiGraphNodeProto(name=op_type, graph_nodes=each, **_fields(totals, totals)))
        if is_shown or not options["account_displayed_op_only"]:
            everything += totals
    children = _ordered(shown, options)[: options["max_depth"]]
    return protos.MultiGraphNodeProto(name=_ROOT, children=children, **_fields(Counter(), everything))


def _lines(node: Report, words: Iterable[str], depth: int = 0) -> Iterator[str]:
    shown = [(word, _FIELDS[word]) for word in words if word in _FIELDS]
    counts = (f"{getattr(node, field) or '--'}/{getattr(node, f'total_{field}')} {word}" for word, field in shown)
    yield f"{'  ' * depth}{node.name} ({', '.join(counts)})\n"
    for child in node.children:
        yield from _lines(child, words, depth + 1)

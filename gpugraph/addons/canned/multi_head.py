"""A head for several objectives at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gpugraph.addons.canned import keys
from gpugraph.addons.canned.head import Head, Labels, Logits, LossSpec, TrainOpFn, checked_logits, train_op
from gpugraph.addons.estimator.export_outputs import ExportOutput, PredictOutput
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.feature_column.base import Features
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.metrics.means import mean
from gpugraph.ops.array.core import no_op
from gpugraph.ops.array.joining import split
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.summaries.ops import scalar
from gpugraph.training.optimizers.base import Optimizer


class MultiHead(Head):
    """Minimizes the weighted sum of the losses of some heads, which must have names.

    Labels are a dictionary by those names. So are logits, unless they are one tensor with the heads' side by side.
    """

    def __init__(self, heads: Sequence[Head], head_weights: Sequence[float] | None = None) -> None:
        self._heads = {head.name: head for head in heads if head.name}
        if not heads or len(self._heads) != len(heads):
            raise ValueError(f"Each head needs a name of its own, but the names are {[head.name for head in heads]}.")
        if head_weights is not None and len(head_weights) != len(heads):
            raise ValueError(f"There are {len(heads)} heads, but {len(head_weights)} head_weights.")
        self._weights = head_weights

    @property
    def name(self) -> str:
        return "_".join(self._heads)

    @property
    def logits_dimension(self) -> int:
        return sum(head.logits_dimension for head in self._heads.values())

    def create_loss(self, features: Features, mode: str, logits: Logits, labels: Labels) -> LossSpec:
        losses = {name: head.create_loss(features, mode, *own) for name, head, own in self._parts(logits, labels)}
        total = self._total([loss.training_loss for loss in losses.values()])
        fields = ({name: getattr(loss, field) for name, loss in losses.items()} for field in LossSpec._fields[1:])
        return LossSpec(total, *fields)

    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Logits,
        labels: Labels = None,
        optimizer: Optimizer | None = None,
        train_op_fn: TrainOpFn | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        specs = {
            name: head.create_estimator_spec(features, mode, *own, train_op_fn=lambda _: no_op())
            for name, head, own in self._parts(logits, labels)
        }
        predictions = {(name, key): value for name, spec in specs.items() for key, value in spec.predictions.items()}
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(mode, predictions, export_outputs=_signatures(specs, predictions))
        loss = self._total([spec.loss for spec in specs.values()], regularization_losses)
        if mode == ModeKeys.EVAL:
            metrics = {key: metric for spec in specs.values() for key, metric in spec.eval_metric_ops.items()}
            metrics |= {f"{keys.MetricKeys.LOSS}/{name}": mean(spec.loss) for name, spec in specs.items()}
            return EstimatorSpec(mode, predictions, loss, eval_metric_ops=metrics)
        step = train_op(loss, optimizer, train_op_fn)
        with name_scope(""):
            scalar(keys.MetricKeys.LOSS, loss)
        return EstimatorSpec(mode, predictions, loss, step)

    def _parts(self, logits: Any, labels: Any) -> list[tuple[str, Head, tuple[Any, Any]]]:
        """Each head with its name, and its logits and labels."""
        if not isinstance(logits, Mapping):
            sizes = [head.logits_dimension for head in self._heads.values()]
            with name_scope("split_logits"):
                logits = dict(zip(self._heads, split(checked_logits(logits, sum(sizes)), sizes, -1), strict=True))
        labels = dict.fromkeys(self._heads) if labels is None else labels
        for what, given in (("logits", logits), ("labels", labels)):
            if not isinstance(given, Mapping) or self._heads.keys() - given.keys():
                raise ValueError(f"The {what} must be a dictionary with the keys {list(self._heads)}, not {given!r}.")
        return [(name, head, (logits[name], labels[name])) for name, head in self._heads.items()]

    def _total(self, losses: list[Tensor], penalties: Sequence[Tensor] | None = None) -> Tensor:
        with name_scope("merge_losses"):
            if self._weights is not None:
                losses = [loss * weight for loss, weight in zip(losses, self._weights, strict=True)]
            return add_n([*losses, *(penalties or ())])


def _signatures(
    specs: Mapping[str, EstimatorSpec], predictions: Mapping[tuple[str, str], Tensor]
) -> dict[str, ExportOutput]:
    """Each head's signatures under its name, and one for all predictions. The default is the first head's."""
    signatures: dict[str, ExportOutput] = {}
    for name, spec in specs.items():
        for key, output in (spec.export_outputs or {}).items():
            if key == keys.DEFAULT_SIGNATURE:
                signatures.setdefault(key, output)
            signatures[name if key == keys.DEFAULT_SIGNATURE else f"{name}/{key}"] = output
    return signatures | {keys.PREDICT_SIGNATURE: PredictOutput(predictions)}

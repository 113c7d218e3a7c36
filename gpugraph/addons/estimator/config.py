"""RunConfig: where an Estimator keeps its files, how often it writes them, and how its Sessions are made."""

from __future__ import annotations

import copy
import inspect
import json
import os
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework.operation import Operation
from gpugraph.training.server import ClusterSpec
from gpugraph.training.strategies import Strategy

_T = TypeVar("_T")
_UNSET: Any = object()
_TRAINING_JOBS = ("chief", "master", "worker")
_COUNTS = "save_summary_steps", "save_checkpoints_steps", "save_checkpoints_secs", "keep_checkpoint_max"
_INTERVALS = "keep_checkpoint_every_n_hours", "log_step_count_steps", "session_creation_timeout_secs"


class Setting(Generic[_T]):
    """A read-only attribute. Its value is kept under the same name with an underscore, where libraries set it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, config: object, owner: type | None = None) -> _T:
        value: Any = self if config is None else getattr(config, f"_{self._name}")
        return value

    def __set__(self, config: object, value: _T) -> None:
        raise AttributeError(f"{self._name} is read-only. Use config.replace({self._name}=...).")


class RunConfig:
    """The settings of an Estimator. Checkpoints are written every 600 seconds unless either interval is given.

    The task's place in a cluster is read from the environment variable TF_CONFIG.
    """

    model_dir = Setting[str | None]()
    tf_random_seed = Setting[int | None]()
    save_summary_steps = Setting[int | None]()
    save_checkpoints_steps = Setting[int | None]()
    save_checkpoints_secs = Setting[float | None]()
    session_config = Setting["protos.ConfigProto | None"]()
    keep_checkpoint_max = Setting[int | None]()
    keep_checkpoint_every_n_hours = Setting[float]()
    log_step_count_steps = Setting[int | None]()
    train_distribute = Setting[Strategy | None]()
    device_fn = Setting[Callable[[Operation], str] | None]()
    protocol = Setting[str | None]()
    eval_distribute = Setting[Strategy | None]()
    experimental_max_worker_delay_secs = Setting[float | None]()
    session_creation_timeout_secs = Setting[float]()

    cluster_spec = Setting[ClusterSpec]()
    task_type = Setting[str | None]()
    task_id = Setting[int]()
    global_id_in_cluster = Setting[int | None]()
    is_chief = Setting[bool]()
    master = Setting[str]()
    evaluation_master = Setting[str]()
    num_ps_replicas = Setting[int]()
    num_worker_replicas = Setting[int]()
    service = Setting[dict[str, Any] | None]()

    def __init__(
        self,
        model_dir: FilePath | None = None,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_steps: int | None = _UNSET,
        save_checkpoints_secs: float | None = _UNSET,
        session_config: protos.ConfigProto | None = None,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        train_distribute: Strategy | None = None,
        device_fn: Callable[[Operation], str] | None = None,
        protocol: str | None = None,
        eval_distribute: Strategy | None = None,
        experimental_distribute: None = None,
        experimental_max_worker_delay_secs: float | None = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        settings = {name: value for name, value in locals().items() if name in _REPLACEABLE}
        if save_checkpoints_secs is _UNSET:
            settings["save_checkpoints_secs"] = 600 if save_checkpoints_steps is _UNSET else None
        if save_checkpoints_steps is _UNSET:
            settings["save_checkpoints_steps"] = None
        environment = json.loads(os.environ.get("TF_CONFIG") or "{}")
        settings["model_dir"] = one_model_dir(model_dir, environment.get("model_dir"), "TF_CONFIG")
        place = _place_in_cluster(environment)
        if session_config is None and place["master"]:
            filters = _device_filters(place["task_type"], place["task_id"])
            settings["session_config"] = protos.ConfigProto(allow_soft_placement=True, device_filters=filters)
        self._store(settings | place)

    def replace(self, **kwargs: Any) -> Self:
        """A copy with other settings. Giving one interval between checkpoints turns the other off."""
        if unknown := sorted(kwargs.keys() - _REPLACEABLE):
            raise ValueError(f"{unknown} cannot be replaced in a RunConfig. These can: {', '.join(_REPLACEABLE)}.")
        intervals = dict.fromkeys(["save_checkpoints_steps", "save_checkpoints_secs"])
        is_new_interval = any(kwargs.get(name) is not None for name in intervals)
        replaced = copy.copy(self)
        replaced._store(intervals | kwargs if is_new_interval else kwargs)
        return replaced

    def _store(self, settings: dict[str, Any]) -> None:
        if settings.get("model_dir") is not None:
            settings = settings | {"model_dir": os.fsdecode(settings["model_dir"])}
        vars(self).update({f"_{name}": value for name, value in settings.items()})
        self._check()

    def _check(self) -> None:
        if self.save_checkpoints_steps is not None and self.save_checkpoints_secs is not None:
            raise ValueError("Give save_checkpoints_steps or save_checkpoints_secs, but not both.")
        if self.model_dir == "":
            raise ValueError("model_dir is an empty string. Give a path, or None for a temporary directory.")
        for name in _COUNTS + _INTERVALS:
            value = getattr(self, name)
            if value is not None and (value < 0 or (value == 0 and name in _INTERVALS)):
                raise ValueError(f"{name} must be {'positive' if name in _INTERVALS else '0 or more'}, not {value}.")
        kinds = {"tf_random_seed": int, "session_config": protos.ConfigProto}
        for name, kind in (kinds | {"train_distribute": Strategy, "eval_distribute": Strategy}).items():
            if not isinstance(getattr(self, name), kind | None):
                raise ValueError(f"{name} must be None or of the type {kind.__name__}, not {getattr(self, name)!r}.")
        if not (self.device_fn is None or callable(self.device_fn)):
            raise ValueError(f"device_fn must be a function of an op, not {self.device_fn!r}.")
        if vars(self)["_experimental_distribute"] is not None:
            raise NotImplementedError("experimental_distribute is left out. Use TF_CONFIG, or train_distribute.")


_REPLACEABLE = tuple(inspect.signature(RunConfig).parameters)


def one_model_dir(given: FilePath | None, configured: FilePath | None, source: str) -> str | None:
    """The directory that is given or configured, or a ValueError if the two differ."""
    paths = {os.fsdecode(path) for path in (given, configured) if path is not None}
    if len(paths) > 1:
        raise ValueError(f"model_dir is {given!r}, but {source} has {configured!r}. Give only one of them.")
    return next(iter(paths), None)


def _device_filters(job: str, index: int) -> list[str]:
    """The tasks that a Session needs: a worker does without the other workers."""
    if job == "ps":
        return ["/job:ps", "/job:worker", "/job:chief", "/job:master"]
    return ["/job:ps", f"/job:worker/task:{index}" if job == "worker" else f"/job:{job}"]


def _place_in_cluster(environment: dict[str, Any]) -> dict[str, Any]:
    jobs = environment.get("cluster") or {}
    task = environment.get("task") or {}
    kind = task.get("type", "worker")
    index = int(task.get("index", 0))
    # The chief is first, and the parameter servers are last.
    order = sorted(jobs, key=lambda job: (job not in ("chief", "master"), job == "ps", job))
    tasks = [(job, number) for job in order for number in range(len(jobs[job]))]
    is_evaluator = kind == "evaluator"
    if not is_evaluator and (kind, index) not in (tasks or [("worker", 0)]):
        raise ValueError(f"TF_CONFIG names the task {kind}:{index}, which is not in its cluster {jobs}.")
    if is_evaluator:  # it shares only the model directory with the cluster
        jobs, tasks = {}, []
    trainers = sum(job in _TRAINING_JOBS for job, _ in tasks)
    return {
        "cluster_spec": ClusterSpec(jobs),
        "task_type": kind,
        "task_id": index,
        "global_id_in_cluster": None if is_evaluator else tasks.index((kind, index)) if tasks else 0,
        "is_chief": not is_evaluator and (not tasks or kind in ("chief", "master")),
        "master": f"grpc://{jobs[kind][index]}" if len(tasks) > 1 else "",
        "evaluation_master": "",
        "num_ps_replicas": len(jobs.get("ps", ())),
        "num_worker_replicas": 0 if is_evaluator else trainers or 1,
        "service": environment.get("service"),
    }

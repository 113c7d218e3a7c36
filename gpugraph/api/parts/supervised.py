from gpugraph.training import (
    coordinator,
    hooks,
    monitored_session,
    queue_runner,
    saving_hooks,
    scaffold,
    session_manager,
    session_run_hook,
)


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


_COORDINATOR = _named(coordinator, "Coordinator LooperThread")
_RUNNERS = _named(queue_runner, "QueueRunner add_queue_runner start_queue_runners")
_HOOK = _named(session_run_hook, "SessionRunHook SessionRunArgs SessionRunContext SessionRunValues")
_HOOKS = {
    **_named(hooks, "SecondOrStepTimer StopAtStepHook GlobalStepWaiterHook LoggingTensorHook FinalOpsHook FeedFnHook"),
    **_named(hooks, "NanTensorHook NanLossDuringTrainingError"),
    **_named(saving_hooks, "CheckpointSaverHook CheckpointSaverListener StepCounterHook SummarySaverHook"),
}
_MONITORED = {
    **_named(monitored_session, "MonitoredSession SingularMonitoredSession MonitoredTrainingSession"),
    **_named(monitored_session, "SessionCreator ChiefSessionCreator WorkerSessionCreator"),
    "Scaffold": scaffold.Scaffold,
}
_MANAGER = {"SessionManager": session_manager.SessionManager}

EXPORTS = {
    "train": {**_COORDINATOR, **_RUNNERS, **_HOOK, **_HOOKS, **_MONITORED, **_MANAGER},
    "train.queue_runner": _RUNNERS,
    "python.training.basic_session_run_hooks": _HOOKS,
    "python.training.coordinator": _COORDINATOR,
    "python.training.monitored_session": _MONITORED,
    "python.training.queue_runner": _RUNNERS,
    "python.training.queue_runner_impl": _RUNNERS,
    "python.training.session_manager": _MANAGER,
    "python.training.session_run_hook": _HOOK,
}

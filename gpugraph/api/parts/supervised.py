from gpugraph.inputs import batching, producers, queues, readers
from gpugraph.training import (
    coordinator,
    hooks,
    monitored_session,
    queue_runner,
    saving_hooks,
    scaffold,
    server,
    session_manager,
    session_run_hook,
    slim_learning,
    supervisor,
)


def _named(module: object, names: str) -> dict[str, object]:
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
_SERVER = _named(server, "Server ClusterSpec")
_SETTER = {"replica_device_setter": server.replica_device_setter}
_QUEUES = _named(queues, "QueueBase FIFOQueue PaddingFIFOQueue RandomShuffleQueue")
_READERS = _named(
    readers, "ReaderBase TextLineReader TFRecordReader FixedLengthRecordReader WholeFileReader IdentityReader"
)
_INPUT = {
    **_named(producers, "input_producer string_input_producer range_input_producer slice_input_producer"),
    **_named(producers, "limit_epochs match_filenames_once"),
    **_named(batching, "batch batch_join shuffle_batch shuffle_batch_join"),
    **_named(batching, "maybe_batch maybe_batch_join maybe_shuffle_batch maybe_shuffle_batch_join"),
}

EXPORTS = {
    "": {**_QUEUES, **_READERS},
    "io": {
        **_named(queues, "QueueBase PaddingFIFOQueue RandomShuffleQueue"),
        **_named(producers, "match_filenames_once"),
    },
    "queue": _QUEUES,
    "train": {
        **_COORDINATOR,
        **_RUNNERS,
        **_HOOK,
        **_HOOKS,
        **_MONITORED,
        **_MANAGER,
        **_SERVER,
        **_SETTER,
        **_INPUT,
        **_named(supervisor, "Supervisor basic_train_loop"),
        **{name: f"proto:{name}" for name in ("ClusterDef", "JobDef", "ServerDef")},
    },
    "contrib.slim.learning": _named(
        slim_learning, "create_train_op train train_step clip_gradient_norms multiply_gradients add_gradients_summaries"
    ),
    "python.ops.data_flow_ops": _QUEUES,
    "python.ops.io_ops": _READERS,
    "python.training.device_setter": _SETTER,
    "python.training.input": _INPUT,
    "python.training.server_lib": _SERVER,
    "python.training.supervisor": {"Supervisor": supervisor.Supervisor},
    "train.queue_runner": _RUNNERS,
    "python.training.basic_session_run_hooks": _HOOKS,
    "python.training.coordinator": _COORDINATOR,
    "python.training.monitored_session": _MONITORED,
    "python.training.queue_runner": _RUNNERS,
    "python.training.queue_runner_impl": _RUNNERS,
    "python.training.session_manager": _MANAGER,
    "python.training.session_run_hook": _HOOK,
}

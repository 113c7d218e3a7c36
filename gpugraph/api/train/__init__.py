"""`tf.train`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.framework.graph_io.graph_util import write_graph as write_graph
from gpugraph.inputs.queues.batching import (
    batch as batch, batch_join as batch_join, maybe_batch as maybe_batch, maybe_batch_join as maybe_batch_join,
    maybe_shuffle_batch as maybe_shuffle_batch, maybe_shuffle_batch_join as maybe_shuffle_batch_join,
    shuffle_batch as shuffle_batch, shuffle_batch_join as shuffle_batch_join,
)
from gpugraph.inputs.queues.producers import (
    input_producer as input_producer, limit_epochs as limit_epochs, match_filenames_once as match_filenames_once,
    range_input_producer as range_input_producer, slice_input_producer as slice_input_producer,
    string_input_producer as string_input_producer,
)
from gpugraph.platform import logs as _logs
from gpugraph.summaries.events import summary_iterator as summary_iterator
from gpugraph.training.global_step import (
    assert_global_step as assert_global_step, create_global_step as create_global_step,
    get_global_step as get_global_step, get_or_create_global_step as get_or_create_global_step,
    global_step as global_step,
)
from gpugraph.training.monitored.coordinator import Coordinator as Coordinator, LooperThread as LooperThread
from gpugraph.training.monitored.hooks import (
    FeedFnHook as FeedFnHook, FinalOpsHook as FinalOpsHook, GlobalStepWaiterHook as GlobalStepWaiterHook,
    LoggingTensorHook as LoggingTensorHook, NanLossDuringTrainingError as NanLossDuringTrainingError,
    NanTensorHook as NanTensorHook, SecondOrStepTimer as SecondOrStepTimer, StopAtStepHook as StopAtStepHook,
)
from gpugraph.training.monitored.monitored_session import (
    ChiefSessionCreator as ChiefSessionCreator, MonitoredSession as MonitoredSession,
    MonitoredTrainingSession as MonitoredTrainingSession, SessionCreator as SessionCreator,
    SingularMonitoredSession as SingularMonitoredSession, WorkerSessionCreator as WorkerSessionCreator,
)
from gpugraph.training.monitored.queue_runner import (
    QueueRunner as QueueRunner, add_queue_runner as add_queue_runner, start_queue_runners as start_queue_runners,
)
from gpugraph.training.monitored.saving_hooks import (
    CheckpointSaverHook as CheckpointSaverHook, CheckpointSaverListener as CheckpointSaverListener,
    StepCounterHook as StepCounterHook, SummarySaverHook as SummarySaverHook,
)
from gpugraph.training.monitored.scaffold import Scaffold as Scaffold
from gpugraph.training.monitored.session_manager import SessionManager as SessionManager
from gpugraph.training.monitored.session_run_hook import (
    SessionRunArgs as SessionRunArgs, SessionRunContext as SessionRunContext, SessionRunHook as SessionRunHook,
    SessionRunValues as SessionRunValues,
)
from gpugraph.training.monitored.supervisor import Supervisor as Supervisor, basic_train_loop as basic_train_loop
from gpugraph.training.optimizers.algorithms import (
    AdadeltaOptimizer as AdadeltaOptimizer, AdagradOptimizer as AdagradOptimizer, AdamOptimizer as AdamOptimizer,
    FtrlOptimizer as FtrlOptimizer, GradientDescentOptimizer as GradientDescentOptimizer,
    MomentumOptimizer as MomentumOptimizer, ProximalAdagradOptimizer as ProximalAdagradOptimizer,
    ProximalGradientDescentOptimizer as ProximalGradientDescentOptimizer, RMSPropOptimizer as RMSPropOptimizer,
)
from gpugraph.training.optimizers.base import Optimizer as Optimizer
from gpugraph.training.optimizers.moving_averages import ExponentialMovingAverage as ExponentialMovingAverage
from gpugraph.training.optimizers.schedules import (
    cosine_decay as cosine_decay, cosine_decay_restarts as cosine_decay_restarts,
    exponential_decay as exponential_decay, inverse_time_decay as inverse_time_decay,
    linear_cosine_decay as linear_cosine_decay, natural_exp_decay as natural_exp_decay,
    noisy_linear_cosine_decay as noisy_linear_cosine_decay, piecewise_constant as piecewise_constant,
    polynomial_decay as polynomial_decay,
)
from gpugraph.training.saving import checkpoint_reading as _checkpoint_reading
from gpugraph.training.saving.checkpoint_files import (
    checkpoint_exists as checkpoint_exists, checkpoints_iterator as checkpoints_iterator,
    generate_checkpoint_state_proto as generate_checkpoint_state_proto, get_checkpoint_mtimes as get_checkpoint_mtimes,
    get_checkpoint_state as get_checkpoint_state, latest_checkpoint as latest_checkpoint,
    remove_checkpoint as remove_checkpoint, update_checkpoint_state as update_checkpoint_state,
)
from gpugraph.training.saving.checkpoint_reading import (
    list_variables as list_variables, load_checkpoint as load_checkpoint, load_variable as load_variable,
)
from gpugraph.training.saving.saver import (
    Saver as Saver, export_meta_graph as export_meta_graph, import_meta_graph as import_meta_graph,
)
from gpugraph.training.saving.warm_starting import (
    init_from_checkpoint as init_from_checkpoint, warm_start as warm_start,
)
from gpugraph.training.server import (
    ClusterSpec as ClusterSpec, Server as Server, replica_device_setter as replica_device_setter,
)

NewCheckpointReader = _checkpoint_reading.new_checkpoint_reader
piecewise_constant_decay = piecewise_constant

if _typing.TYPE_CHECKING:
    from gpugraph.addons.sync_replicas import SyncReplicasOptimizer as SyncReplicasOptimizer
    from gpugraph.formats.protos import (
        BytesList as BytesList, ClusterDef as ClusterDef, Example as Example, Feature as Feature,
        FeatureList as FeatureList, FeatureLists as FeatureLists, Features as Features, FloatList as FloatList,
        Int64List as Int64List, JobDef as JobDef, SaverDef as SaverDef, SequenceExample as SequenceExample,
        ServerDef as ServerDef,
    )
    from gpugraph.training.monitored.profiler_hook import ProfilerHook as ProfilerHook
    from gpugraph.training.optimizers.dual_averaging import AdagradDAOptimizer as AdagradDAOptimizer
    from gpugraph.training.saving.checkpoint_manager import CheckpointManager as CheckpointManager
    from gpugraph.training.saving.object_checkpoint import Checkpoint as Checkpoint
    from gpugraph.training.saving.warm_starting import VocabInfo as VocabInfo

_logs.add_stderr_handler()  # savers and hooks report through the logger

_namespaces.complete(__name__)

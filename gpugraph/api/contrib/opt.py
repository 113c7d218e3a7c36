"""`tf.contrib.opt`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.opt.adam_variants import (
        AdaMaxOptimizer as AdaMaxOptimizer, AdamGSOptimizer as AdamGSOptimizer,
        LazyAdamGSOptimizer as LazyAdamGSOptimizer, LazyAdamOptimizer as LazyAdamOptimizer,
        NadamOptimizer as NadamOptimizer,
    )
    from gpugraph.addons.opt.external import (
        ExternalOptimizerInterface as ExternalOptimizerInterface, ScipyOptimizerInterface as ScipyOptimizerInterface,
    )
    from gpugraph.addons.opt.full_matrix import GGTOptimizer as GGTOptimizer, ShampooOptimizer as ShampooOptimizer
    from gpugraph.addons.opt.layerwise import LARSOptimizer as LARSOptimizer, RegAdagradOptimizer as RegAdagradOptimizer
    from gpugraph.addons.opt.local_replicas import (
        AGNCustomGetter as AGNCustomGetter, AGNOptimizer as AGNOptimizer,
        ElasticAverageCustomGetter as ElasticAverageCustomGetter, ElasticAverageOptimizer as ElasticAverageOptimizer,
        ModelAverageCustomGetter as ModelAverageCustomGetter, ModelAverageOptimizer as ModelAverageOptimizer,
    )
    from gpugraph.addons.opt.signs import AddSignOptimizer as AddSignOptimizer, PowerSignOptimizer as PowerSignOptimizer
    from gpugraph.addons.opt.weight_decay import (
        AdamWOptimizer as AdamWOptimizer, DecoupledWeightDecayExtension as DecoupledWeightDecayExtension,
        MomentumWOptimizer as MomentumWOptimizer,
        extend_with_decoupled_weight_decay as extend_with_decoupled_weight_decay,
    )
    from gpugraph.addons.opt.wrappers import (
        DropStaleGradientOptimizer as DropStaleGradientOptimizer, MovingAverageOptimizer as MovingAverageOptimizer,
        MultitaskOptimizerWrapper as MultitaskOptimizerWrapper, VariableClippingOptimizer as VariableClippingOptimizer,
        clip_gradients_by_global_norm as clip_gradients_by_global_norm,
    )

_namespaces.complete(__name__)

"""`tf.contrib.opt`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.opt.local_replicas import ModelAverageCustomGetter as ModelAverageCustomGetter
    from gpugraph.addons.opt.local_replicas import ModelAverageOptimizer as ModelAverageOptimizer
    from gpugraph.addons.opt.local_replicas import ElasticAverageCustomGetter as ElasticAverageCustomGetter
    from gpugraph.addons.opt.local_replicas import ElasticAverageOptimizer as ElasticAverageOptimizer
    from gpugraph.addons.opt.local_replicas import AGNCustomGetter as AGNCustomGetter
    from gpugraph.addons.opt.local_replicas import AGNOptimizer as AGNOptimizer
    from gpugraph.addons.opt.external import ScipyOptimizerInterface as ScipyOptimizerInterface
    from gpugraph.addons.opt.external import ExternalOptimizerInterface as ExternalOptimizerInterface
    from gpugraph.addons.opt.full_matrix import GGTOptimizer as GGTOptimizer
    from gpugraph.addons.opt.full_matrix import ShampooOptimizer as ShampooOptimizer
    from gpugraph.addons.opt.wrappers import clip_gradients_by_global_norm as clip_gradients_by_global_norm
    from gpugraph.addons.opt.wrappers import MultitaskOptimizerWrapper as MultitaskOptimizerWrapper
    from gpugraph.addons.opt.wrappers import DropStaleGradientOptimizer as DropStaleGradientOptimizer
    from gpugraph.addons.opt.wrappers import VariableClippingOptimizer as VariableClippingOptimizer
    from gpugraph.addons.opt.wrappers import MovingAverageOptimizer as MovingAverageOptimizer
    from gpugraph.addons.opt.layerwise import RegAdagradOptimizer as RegAdagradOptimizer
    from gpugraph.addons.opt.layerwise import LARSOptimizer as LARSOptimizer
    from gpugraph.addons.opt.signs import PowerSignOptimizer as PowerSignOptimizer
    from gpugraph.addons.opt.signs import AddSignOptimizer as AddSignOptimizer
    from gpugraph.addons.opt.weight_decay import MomentumWOptimizer as MomentumWOptimizer
    from gpugraph.addons.opt.weight_decay import AdamWOptimizer as AdamWOptimizer
    from gpugraph.addons.opt.weight_decay import (
        extend_with_decoupled_weight_decay as extend_with_decoupled_weight_decay,
    )
    from gpugraph.addons.opt.weight_decay import DecoupledWeightDecayExtension as DecoupledWeightDecayExtension
    from gpugraph.addons.opt.adam_variants import LazyAdamGSOptimizer as LazyAdamGSOptimizer
    from gpugraph.addons.opt.adam_variants import AdamGSOptimizer as AdamGSOptimizer
    from gpugraph.addons.opt.adam_variants import AdaMaxOptimizer as AdaMaxOptimizer
    from gpugraph.addons.opt.adam_variants import NadamOptimizer as NadamOptimizer
    from gpugraph.addons.opt.adam_variants import LazyAdamOptimizer as LazyAdamOptimizer

_namespaces.complete(__name__)

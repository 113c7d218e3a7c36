"""The ops of the rarer optimizers."""

from gpugraph.ops.state.optimizers import define_rule

define_rule("AdaMax", "m v", "beta1_power lr beta1 beta2 epsilon grad", has_sparse=False)
define_rule("AdagradDA", "gradient_accumulator gradient_squared_accumulator", "grad lr l1 l2 global_step")
define_rule("AdagradV2", "accum", "lr epsilon grad", update_slots=True)
define_rule("AddSign", "m", "lr alpha sign_decay beta grad", has_sparse=False)
define_rule("PowerSign", "m", "lr logbase sign_decay beta grad", has_sparse=False)
define_rule("KerasMomentum", "accum", "lr grad momentum", has_references=False, use_nesterov=False)
define_rule(
    "AdamWithAmsgrad",
    "m v vhat",
    "beta1_power beta2_power lr beta1 beta2 epsilon grad",
    has_sparse=False,
    has_references=False,
)

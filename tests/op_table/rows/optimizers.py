from tests.op_table.case import FLOAT32, Case, fixed, given, normal, raw

START = [[0.5, -0.01], [2.0, -1.5], [0.25, 1.0]]
OPTIMIZERS = {
    "GradientDescent": lambda train: train.GradientDescentOptimizer(0.1),
    "Momentum": lambda train: train.MomentumOptimizer(0.1, 0.9),
    "Nesterov": lambda train: train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    "Adam": lambda train: train.AdamOptimizer(0.1, epsilon=0.1),
    "RMSProp": lambda train: train.RMSPropOptimizer(0.1, momentum=0.5, epsilon=0.1),
    "CenteredRMSProp": lambda train: train.RMSPropOptimizer(0.1, momentum=0.5, epsilon=0.1, centered=True),
    "Adagrad": lambda train: train.AdagradOptimizer(0.1),
    "Adadelta": lambda train: train.AdadeltaOptimizer(0.5, epsilon=0.1),
    "Ftrl": lambda train: train.FtrlOptimizer(0.1, -0.4, 0.2, 1.5, 0.3),
    "FtrlV2": lambda train: train.FtrlOptimizer(0.1, l2_shrinkage_regularization_strength=0.2),
    "ProximalGradientDescent": lambda train: train.ProximalGradientDescentOptimizer(0.1, 2.0, 0.3),
    "ProximalAdagrad": lambda train: train.ProximalAdagradOptimizer(0.1, 0.2, 2.0, 0.3),
}


def stepped(make, resource, **options):
    def build(tf, values, *indices):
        var = tf.Variable(START, dtype=values.dtype, use_resource=resource, name="w", **options)
        step = tf.Variable(0, use_resource=resource, name="step")
        optimizer = make(tf.train)
        grad = tf.IndexedSlices(values, *indices) if indices else values
        return [optimizer.apply_gradients([(grad, var)], step), var, step, optimizer.variables()]

    return build


CASES = []
for name, make in OPTIMIZERS.items():
    for kind, resource in {"": False, ", resource": True}.items():
        build, dtypes = stepped(make, resource), FLOAT32 if resource or "Proximal" in name else ("float32", "float64")
        CASES.append(Case(name + kind, build, [fixed(normal(3, 2))], dtypes, runs=3, tolerance=1e-5))
        inputs = [fixed(normal(3, 2)), given([2, 0, 2], "int32")]
        CASES.append(Case(name + kind + ", sparse", build, inputs, FLOAT32, runs=3))


def repeated_rows(tf, values):
    var, accum = tf.Variable(START), tf.Variable(tf.ones([3, 2]))
    return [raw(tf, "SparseApplyAdagrad", var, accum, 0.1, values, [1, 2, 1]).op, var, accum]


def nesterov_adam(tf, grad):
    variables = [tf.Variable(START), tf.Variable(START), tf.Variable(tf.ones([3, 2]))]
    return [raw(tf, "ApplyAdam", *variables, 0.8, 0.7, 0.1, 0.9, 0.99, 0.01, grad, use_nesterov=True).op, variables]


def averaged(resource, **options):
    def build(tf, x):
        var = tf.Variable([1.0, 2.0], dtype=x.dtype, use_resource=resource, name="w")
        step = tf.Variable(0, name="step")
        average = tf.train.ExponentialMovingAverage(0.2, step, **options)
        updates = [var.assign_add(x).op, average.apply([var, x]), step.assign_add(1).op]
        return [updates, tf.global_variables(tf.get_variable_scope().name)]  # rows may share a graph

    return build


CASES += [
    Case("SparseApply with repeated rows", repeated_rows, [fixed(normal(3, 2))], FLOAT32),
    Case("ApplyAdam with Nesterov", nesterov_adam, [fixed(normal(3, 2))], FLOAT32),
    Case(
        "SparseApply past the end",
        stepped(OPTIMIZERS["Momentum"], False),
        [fixed(normal(1, 2)), given([3], "int32")],
        error="InvalidArgumentError",
    ),
    Case("Apply of another shape", stepped(OPTIMIZERS["Adam"], False), [fixed(normal(2, 2))], error="ValueError"),
    Case("Constraint", stepped(OPTIMIZERS["Momentum"], False, constraint=abs), [fixed(normal(3, 2))], FLOAT32, runs=2),
]
for name, build in {
    "": averaged(False),
    ", resource": averaged(True),
    ", debiased": averaged(False, zero_debias=True),
}.items():
    limits = {"unknown": "an average needs a shape"}
    CASES.append(Case("Moving average" + name, build, [fixed(normal(2))], runs=3, tolerance=1e-6, limits=limits))


def schedule(name, *settings, **options):
    def build(tf):
        tf.set_random_seed(1)
        step = tf.Variable(-2, dtype=tf.int64)
        return [step.assign_add(2).op, getattr(tf.train, name)(0.1, step, *settings, **options)]

    return build


def piecewise(tf):
    step = tf.Variable(-1, dtype=tf.int64)
    return [step.assign_add(1).op, tf.train.piecewise_constant(step, [1, 3], [1.0, 0.5, 0.1])]


CASES += [
    Case("exponential_decay", schedule("exponential_decay", 3, 0.9), runs=4),
    Case("exponential_decay, staircase", schedule("exponential_decay", 3, 0.9, True), runs=4),
    Case("natural_exp_decay", schedule("natural_exp_decay", 3, 0.5), runs=4),
    Case("inverse_time_decay", schedule("inverse_time_decay", 3, 0.5, True), runs=4),
    Case("polynomial_decay", schedule("polynomial_decay", 5, 0.01, 2.0), runs=4),
    Case("polynomial_decay, cycle", schedule("polynomial_decay", 4, cycle=True), runs=6),
    Case("cosine_decay", schedule("cosine_decay", 5, 0.1), runs=4),
    Case("cosine_decay_restarts", schedule("cosine_decay_restarts", 3, 2.0, 0.5, 0.1), runs=7),
    Case("cosine_decay_restarts, even", schedule("cosine_decay_restarts", 3, 1.0), runs=5),
    Case("linear_cosine_decay", schedule("linear_cosine_decay", 5, 1.0, 0.1), runs=4),
    Case("noisy_linear_cosine_decay", schedule("noisy_linear_cosine_decay", 5), runs=4),
    Case("piecewise_constant", piecewise, runs=5, limits={"graph": "nothing waits for the assertion"}),
]

"""Defuns, the ops that call them, and py_function."""

from importlib import import_module

from tests.op_table.case import FLOAT32, Case, fixed, given, normal, uniform

COVERED_ELSEWHERE = {
    "tests/functions/test_defun.py": "Case FakeParam RemoteCall",
    "tests/ops/test_critical_section.py": "Abort ConsumeMutexLock MutexLock MutexV2 Timestamp",
}
INTERPRETED = {"it steers a branch or a loop": "If For While", "it calls Python": "EagerPyFunc"}

ONCE = {"second": "a SymbolicGradient has no gradient"}
RECOMPUTED = {**ONCE, "tf_gradient": "TensorFlow differentiates only the If and While that cond and while_loop build"}


def defun(tf, *types, **options):
    return import_module(tf.__name__ + ".python.framework.function").Defun(*types, **options)


def calls(tf):
    return import_module(tf.__name__ + ".python.ops.functional_ops")


def row(name, build, inputs, limits=ONCE):
    return Case(name, build, inputs, dtypes=FLOAT32, limits=limits)


def capturing(tf, x, y):
    pair = defun(tf, tf.float32, func_name="Pair", noinline=True)(lambda a: (tf.sin(a) * y, a))
    return defun(tf, tf.float32, func_name="Outer")(lambda a: tf.multiply(*pair(a + y)))(x)


def with_grad_func(tf, x):
    gradient = defun(tf, tf.float32, tf.float32, func_name="Doubled")(lambda a, grad: 2 * grad * a)
    return defun(tf, tf.float32, func_name="Squared", grad_func=gradient)(lambda a: a * a)(x)


def with_python_grad_func(tf, x):
    options = {"python_grad_func": lambda op, grad: grad * op.outputs[0], "shape_func": lambda op: [op.inputs[0].shape]}
    return defun(tf, func_name="Grown", **options)(lambda a: tf.exp(a))(x)


def with_variable(tf, x):
    def scaled(a):
        return a * tf.get_variable("w", [2], initializer=tf.constant_initializer([2.0, 3.0]))

    return defun(tf, tf.float32, func_name="Scaled")(scaled)(x)


def branched(tf, condition, x):
    then = defun(tf, tf.float32, func_name="Then")(lambda a: a * a)
    return calls(tf).If(condition, [x], then, defun(tf, tf.float32, func_name="Else")(lambda a: tf.sin(a)))


def repeated(tf, x, y):
    goes_on = defun(tf, tf.int32, tf.float32, func_name="GoesOn")(lambda n, a: n)
    step = defun(tf, tf.int32, tf.float32, func_name="Step")(lambda n, a: (n - 1, tf.sin(a) * y))
    return calls(tf).While([3, x], goes_on, step)


def counted(tf, x, y):
    step = defun(tf, tf.int32, tf.float32, func_name="Step")(lambda i, a: tf.sin(a * tf.cast(i, tf.float32)) * y)
    return calls(tf).For(5, 0, -2, [x], step)


def differentiated(tf, x, y):
    return calls(tf).Gradient([x, y], defun(tf, tf.float32, func_name="Cubed")(lambda a: a * a * a))


def eagerly(tf, x, y):
    def body(a, b):
        for _ in range(len(a.numpy())):
            a = tf.sin(a) * b
        return a, b

    return tf.py_function(body, [x, y], [tf.float32] * 2)


SMALL = uniform(-0.9, 0.9, 2)
CASES = [
    row("Defun", capturing, [normal(2), normal(2)]),
    row("grad_func", with_grad_func, [normal(2)]),
    row("python_grad_func", with_python_grad_func, [SMALL], {}),
    row("Defun with a variable", with_variable, [normal(2)]),
    row("If", branched, [given(2, "int32"), normal(2)], RECOMPUTED),
    row("If of a vector", branched, [given([0], "int32"), normal(2)], RECOMPUTED),
    row("If not", branched, [given(False, "bool"), normal(2)], RECOMPUTED),
    row("While", repeated, [SMALL, SMALL], RECOMPUTED),
    row("For", counted, [SMALL, SMALL], RECOMPUTED),
    row("SymbolicGradient", differentiated, [fixed(normal(2)), fixed(normal(2))]),
    row("EagerPyFunc", eagerly, [SMALL, SMALL], {**ONCE, "export": "a Python function does not travel"}),
]

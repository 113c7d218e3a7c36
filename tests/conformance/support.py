"""What several files of cases use."""


def raised(action, culprit=""):
    """The class of the error that `action` raises, and whether its message names the culprit."""
    try:
        action()
    except Exception as error:
        return [type(error).__name__, culprit in str(error)]
    return "no error"


def started(tf):
    """A Session in which all global variables are initialised."""
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess

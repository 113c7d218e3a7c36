"""The modes that a model function is built in."""


class ModeKeys:
    """The names of training, evaluation and inference."""

    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"

    @classmethod
    def validate(cls, key: str) -> None:
        """Raise ValueError unless `key` is one of the three."""
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(f"Invalid mode {key!r}: the modes are {cls.TRAIN}, {cls.EVAL} and {cls.INFER}.")

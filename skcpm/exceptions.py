"""The warning that skcpm gives, and the error that stops a search."""

__all__ = ["CPMWarning", "SplitError"]


class CPMWarning(UserWarning):
    """A result was computed, but may not mean what it seems to.

    Turn these into errors with ``warnings.simplefilter("error", CPMWarning)``.
    """


class SplitError(BaseException):
    """A scorer refuses a fold, on which no candidate could get a right score.

    The fold has items that the model was trained on, ids that it took for features, no
    pairs of ratings to count, or a design that the scorer must be told. scikit-learn turns
    any ``Exception`` of a scorer into `error_score`, and a search then picks its first
    candidate. So this derives from ``BaseException``, as ``KeyboardInterrupt`` does.

    Called directly or with ``error_score="raise"``, a scorer raises a subclass that is
    also a ``ValueError``. Use that setting in the workers of a ``multiprocessing.Pool``,
    which hangs on any other kind of error; joblib's workers do not.
    """

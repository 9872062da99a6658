"""The warning that skcpm gives."""

__all__ = ["CPMWarning"]


class CPMWarning(UserWarning):
    """A result was computed, but may not mean what it seems to.

    Turn these into errors with ``warnings.simplefilter("error", CPMWarning)``.
    """

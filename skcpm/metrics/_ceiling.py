"""The best accuracy that noisy ratings allow."""

from numbers import Integral, Real

from sklearn.utils import check_scalar

from skcpm._analysis.checks.design import below_chance
from skcpm._checks import warn
from skcpm._stats.accuracy_ceiling import bounds_from_agreement


def accuracy_ceiling(true_cp: float, n_classes: int) -> tuple[float, float]:
    r"""Bound the accuracy of the best possible model.

    Parameters
    ----------
    true_cp : float
        Unweighted True-CP, as from :func:`true_collision_probability`.
    n_classes : int
        The number of classes on offer.

    Returns
    -------
    lower, upper : float
        The best model's accuracy lies between these. Test-retest agreement is the
        lower end: a model may well beat it.

    Warns
    -----
    CPMWarning
        If `true_cp` is below ``1 / n_classes``, which is then used in its place.

    Notes
    -----
    With T for True-CP and C classes, :math:`T` and
    :math:`1/C + \sqrt{(1 - 1/C)(T - 1/C)}`. With three or more votes, a report's
    ``accuracy_ceiling`` can be narrower, since it also uses their plurality.

    Examples
    --------
    >>> from skcpm.metrics import accuracy_ceiling
    >>> accuracy_ceiling(0.625, 2)
    (0.625, 0.75)
    """
    check_scalar(n_classes, "n_classes", Integral, min_val=1)
    if not (isinstance(true_cp, Real) and 0 <= true_cp <= 1):
        raise ValueError(f"true_cp must be a number from 0 to 1; got {true_cp!r}.")
    if caveat := below_chance(true_cp, n_classes):
        warn(caveat)
    return bounds_from_agreement(true_cp, n_classes)

"""How an estimate is written in a sentence."""

from skcpm._stats.jackknife import Estimate


def interval_text(estimate: Estimate, digits: int = 3) -> str:
    """Return "0.1 to 0.2"."""
    if estimate.low is None:
        return "no interval"
    if estimate.low == float("inf"):
        return "no limit"
    if estimate.high == float("inf"):
        return f"at least {estimate.low:.{digits}f}"
    return f"{estimate.low:.{digits}f} to {estimate.high:.{digits}f}"


def quoted(estimate: Estimate, digits: int = 3) -> str:
    """Return "0.15 (0.1 to 0.2)"."""
    return f"{estimate.value:.{digits}f} ({interval_text(estimate, digits)})"

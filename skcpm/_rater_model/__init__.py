"""`RaterModel`: what each item's ratings mean, and how each rater rates."""

from skcpm._rater_model.estimator import RaterModel

__all__ = ["RaterModel"]

"""A classifier of human judgements, trained with the CPM loss."""

from skcpm._classifier.estimator import CPMClassifier

__all__ = ["CPMClassifier"]

"""The kinds of report, their sentences, and how they are shown and stored."""

# A stored report names its kind, which is known once its module has been imported.
from skcpm._reports import (  # noqa: F401
    comparison,
    judge,
    learning_curve,
    model,
    questions,
    reliability,
    uncertainty,
)

"""Split by item or by carving, and cross-validate any classifier on the result."""

from skcpm._split.item import ItemKFold

__all__ = ["ItemKFold"]

"""The CPM loss and the networks of `CPMClassifier`, for plain PyTorch."""

from skcpm.nn._loss import CPMLoss
from skcpm.nn._paper_net import PaperNet
from skcpm.nn._rater_net import RaterNet

__all__ = ["CPMLoss", "PaperNet", "RaterNet"]

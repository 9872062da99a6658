import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

from skcpm import CPMClassifier

# A list, since scikit-learn 1.6's parametrize_with_checks hands pytest a generator.
CHECKS = [*estimator_checks_generator(CPMClassifier(max_epochs=20, module__hidden=32))]


@pytest.mark.parametrize(
    ("estimator", "check"), CHECKS, ids=[check.func.__name__ for _, check in CHECKS]
)
def test_follows_sklearn_contract(estimator, check):
    check(estimator)

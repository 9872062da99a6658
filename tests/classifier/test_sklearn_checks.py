from sklearn.utils.estimator_checks import parametrize_with_checks

from skcpm import CPMClassifier


@parametrize_with_checks([CPMClassifier(max_epochs=20, module__hidden=32)])
def test_follows_sklearn_contract(estimator, check):
    check(estimator)

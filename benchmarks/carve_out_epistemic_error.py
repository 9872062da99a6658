"""Check EpistemicErrorEstimator against known p, on new items. About two minutes.

The last column is the correlation that the same regressor reaches when it is told each
training cell's true error: what the features allow, without the noise of two ratings.

The maze has 3,000 repeated cells. The simulated studies have 50 raters and about 1,500,
and their naive Bayes model does not know the rater.
"""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from skcpm import RatingEncoder
from skcpm.datasets import make_carve_out_toy, make_ratings
from skcpm.model_selection import ItemKFold
from skcpm.uncertainty import EpistemicErrorEstimator, UncertaintyEstimator

IDS = {"rater_column": "rater", "item_column": "item"}


def ratings(seed, n_items, per_rater):
    """Fifty raters; as many items again are new."""
    study = make_ratings(
        50, 2 * n_items, items_per_rater=2 * per_rater, random_state=seed
    )
    return (
        study.data,
        study.target,
        study.proba,
        (study.data["item"] < n_items).to_numpy(),
    )


def maze(seed):
    """One rater labels 3,000 points twice; as many again are new."""
    X, _, p = make_carve_out_toy(
        6000, wavelength=4, return_proba=True, random_state=seed
    )
    item = np.tile(np.arange(6000), 2)
    frame = pd.DataFrame(X[item], columns=["a", "b"]).assign(rater=0, item=item)
    y = (np.random.default_rng(seed).random(len(item)) < p[item, 1]).astype(int)
    return frame, y, p[item], item < 3000


def check(classifier, X, y, p, seen, seed):
    model = EpistemicErrorEstimator(classifier, **IDS, random_state=seed)
    model.fit(X[seen], y[seen])
    q = model.predict_proba(X[~seen])
    truth, predicted = (
        np.square(q - p[~seen]).sum(axis=1),
        model.predict_uncertainty(X[~seen]),
    )

    rival = UncertaintyEstimator(classifier, measure="variance", n_samples=10, **IDS)
    spread = rival.set_params(random_state=seed).fit(X[seen], y[seen])
    spread = spread.predict_uncertainty(X[~seen])

    features = X if hasattr(classifier, "steps") else X.drop(columns=[*IDS.values()])
    folds = ItemKFold(**IDS).split(X[seen])
    held_out = cross_val_predict(
        classifier, features[seen], y[seen], cv=folds, method="predict_proba"
    )
    encoded = RatingEncoder(**IDS).fit(X[seen]).transform(X)
    repeated = X[seen].duplicated([*IDS.values()]).to_numpy()

    def table(rows, q):
        return np.column_stack([encoded[rows], q, np.square(q).sum(axis=1)])

    errors = np.square(held_out - p[seen]).sum(axis=1)
    told = clone(model.regressor_).fit(
        table(seen, held_out)[repeated], errors[repeated]
    )
    return {
        "repeated cells": model.n_repeated_cells_,
        "true ε": truth.mean(),
        "predicted": predicted.mean(),
        "r": np.corrcoef(truth, predicted)[0, 1],
        "R²": 1 - np.square(truth - predicted).mean() / truth.var(),
        "bootstrap variance": spread.mean(),
        "its r": np.corrcoef(truth, spread)[0, 1],
        "r if told": np.corrcoef(truth, told.predict(table(~seen, q)))[0, 1],
    }


def main():
    aware = make_pipeline(RatingEncoder(**IDS), LogisticRegression(C=0.1, max_iter=500))
    cases = {
        "maze, naive Bayes": (GaussianNB(), maze),
        "maze, 100 neighbours": (KNeighborsClassifier(100), maze),
        "120 items, naive Bayes": (GaussianNB(), lambda s: ratings(s, 120, 120)),
        "120 items, logistic": (aware, lambda s: ratings(s, 120, 120)),
        "2,000 items, naive Bayes": (GaussianNB(), lambda s: ratings(s, 2000, 120)),
        "2,000 items, logistic": (aware, lambda s: ratings(s, 2000, 120)),
    }
    means = {
        name: pd.DataFrame([check(model, *make(s), s) for s in range(4)]).mean()
        for name, (model, make) in cases.items()
    }
    print("Means over 4 seeds\n" + pd.DataFrame(means).T.round(3).to_string())


if __name__ == "__main__":
    main()

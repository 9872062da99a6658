"""Plot a search over the weight of the CPM loss."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skcpm._checks import check_option
from skcpm._reports.figures.display import Axes, Display
from skcpm._reports.figures.marks import BLUE, GREY


@dataclass(eq=False, repr=False)
class WeightSearchDisplay(Display):
    """Show the score against `w`, with each fold's line to judge the noise by.

    Make one with :meth:`from_search`.

    Parameters
    ----------
    scores : DataFrame
        A row per value of `w`, and a column per fold.
    score_name : str, default="Score"
        The label of the vertical axis.

    Attributes
    ----------
    line_ : Line2D
        The mean over folds.
    fold_lines_ : list of Line2D
        Each fold's scores.
    """

    scores: pd.DataFrame
    _: KW_ONLY
    score_name: str = "Score"

    @classmethod
    def from_search(
        cls, search: BaseEstimator, *, score: str | None = None, ax: Axes | None = None
    ) -> Self:
        """Draw the held-out scores of a fitted search, on `ax` or in a new figure.

        Parameters
        ----------
        search : GridSearchCV or the like
            Over ``w`` or ``<step>__w``. If it varied other parameters too, each `w` is
            shown at its best.
        score : str, default=None
            Which of several scorers; by default the one to refit by. A name that
            starts with ``neg_`` is drawn with its sign turned back.
        """
        check_is_fitted(search, "cv_results_")
        results = pd.DataFrame(search.cv_results_)
        weights = results.filter(regex=r"^param_(.*__)?w$")
        if weights.shape[1] != 1:
            raise ValueError("The search must vary exactly one parameter called w.")
        key, name = _score_key(search, score)
        best = results.assign(w=weights.iloc[:, 0]).sort_values(f"rank_test_{key}")
        folds = [f"split{k}_test_{key}" for k in range(search.n_splits_)]
        scores = best.dropna(subset="w").drop_duplicates("w").set_index("w")[folds]
        order = sorted(scores.index, key=lambda w: np.inf if w == "auto" else w)
        sign = -1 if name.startswith("neg_") else 1
        label = f"Held-out {name.removeprefix('neg_')}"
        return cls(sign * scores.loc[order], score_name=label).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        places = np.arange(len(self.scores))
        self.fold_lines_ = ax.plot(places, self.scores.to_numpy(), color=GREY, lw=0.7)
        self.fold_lines_[0].set_label("Each fold")
        mean = self.scores.mean(axis=1, skipna=False)
        (self.line_,) = ax.plot(places, mean, "o-", color=BLUE, label="Mean")
        ticks = [w if w == "auto" else f"{w:g}" for w in self.scores.index]
        ax.set_xticks(places, ticks)
        ax.set(xlabel="Weight of the CPM loss, w", ylabel=self.score_name)
        ax.legend()


def _score_key(search: BaseEstimator, score: str | None) -> tuple[str, str]:
    """Return a score's key in ``cv_results_``, and its name."""
    if search.multimetric_:
        key = search.refit if score is None else score
        check_option("score", key, list(search.scorer_))
        return key, key
    name = getattr(search.scoring, "name", search.scoring)
    name = name if isinstance(name, str) else "score"
    check_option("score", score, (None, name))
    return "score", name

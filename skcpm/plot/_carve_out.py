"""Plot the training rows, the test rows and the balls of a carve-out split."""

import copy
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.decomposition import PCA
from sklearn.utils import check_scalar

from skcpm._data.ids import factorize
from skcpm._data.table import TableLike, as_vector
from skcpm._reports.figures.display import Axes, Display
from skcpm._reports.figures.marks import Style
from skcpm._split.carve import CarveOutSplit
from skcpm._split.seeds import draw_seeds
from skcpm._split.space import make_space

_MOST_IN_LEGEND = 10  # As many as matplotlib has colours.


@dataclass(eq=False, repr=False)
class CarveOutDisplay(Display):
    """Show the balls of a split, the training rows that are left, and the test rows.

    Make one with :meth:`from_splitter`.

    Parameters
    ----------
    train, test : ndarray of shape (n_rows, 2)
        Where to draw the rows of each set.
    y_train : ndarray of shape (n_rows,), default=None
        The labels of the training rows, which colour them.
    centers : ndarray of shape (n_balls, 2)
        Where to draw the balls.
    radii : ndarray of shape (n_balls,), default=None
        Their radii, or None if the picture is a projection, where a circle would mislead.

    Attributes
    ----------
    train_ : list of matplotlib artists
        The training rows of each class.
    test_ : matplotlib artist
        The test rows.
    balls_ : list of matplotlib artists
        A circle for each ball or, in a projection, a mark at its centre.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skcpm.datasets import make_carve_out_toy
    >>> from skcpm.model_selection import CarveOutSplit
    >>> from skcpm.plot import CarveOutDisplay
    >>> X, y = make_carve_out_toy(2000, random_state=0)
    >>> cv = CarveOutSplit(random_state=0)
    >>> len(CarveOutDisplay.from_splitter(cv, X, y, ax=Figure().gca()).balls_)
    12
    """

    train: np.ndarray
    test: np.ndarray
    _: KW_ONLY
    y_train: np.ndarray | None = None
    centers: np.ndarray
    radii: np.ndarray | None = None

    @classmethod
    def from_splitter(
        cls,
        cv: CarveOutSplit,
        X: TableLike,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        items: ArrayLike | None = None,
        split: int = 0,
        max_points: int = 20_000,
        ax: Axes | None = None,
    ) -> Self:
        """Carve, and draw one split on `ax` or in a new figure.

        A space of more than two dimensions is drawn by its first principal components.

        Parameters
        ----------
        cv : CarveOutSplit
            How to carve. Give it a `random_state`, to see the splits that it gives later.
        X, y, groups, items
            As for :meth:`~skcpm.model_selection.CarveOutSplit.carve`.
        split : int, default=0
            Which split to draw.
        max_points : int, default=20000
            Both sets are subsampled at one rate, to about this many rows in all.
        """
        check_scalar(split, "split", Integral, min_val=0, max_val=cv.n_splits - 1)
        check_scalar(max_points, "max_points", Integral, min_val=2)
        cv = copy.deepcopy(cv)
        if cv.random_state is None:  # The picture and the balls need one embedding.
            cv.random_state = draw_seeds(None, 1)[0]
        space = make_space(
            cv._embed(X, draw_seeds(copy.deepcopy(cv.random_state), 1)[0])
        )
        carving = next(islice(cv.carve(X, y, groups, items=items), split, None))
        share = max_points / (len(carving.train) + len(carving.test))
        train, test = _thin(carving.train, share), _thin(carving.test, share)
        parts = [space.take(train), space.take(test), carving.centers]
        if space.n_features > 2:
            pca = PCA(2, random_state=0).fit(space.take(np.r_[train, test]))
            parts = [pca.transform(part) for part in parts]
        parts = [part.toarray() if issparse(part) else part for part in parts]
        parts = [np.pad(part, [(0, 0), (0, 2 - part.shape[1])]) for part in parts]
        y = None if y is None else np.asarray(as_vector(y, "y"))[train]
        radii = carving.radii if space.n_features <= 2 else None
        return cls(*parts[:2], y_train=y, centers=parts[2], radii=radii).plot(ax=ax)

    def _draw(self, ax: Axes) -> None:
        dots: Style = {"s": 4, "linewidths": 0, "rasterized": True}
        self.train_ = [
            ax.scatter(*points.T, alpha=0.6, label=label, **dots)
            for label, points in self._classes().items()
        ]
        self.test_ = ax.scatter(*self.test.T, color="black", label="test", **dots)
        self.balls_: list[Any]
        if self.radii is None:
            self.balls_ = [ax.plot(*c, "ko", mfc="w")[0] for c in self.centers]
            ax.set(xlabel="Principal component 1", ylabel="Principal component 2")
        else:
            from matplotlib.patches import Circle

            self.balls_ = [
                ax.add_patch(Circle(center, radius, fill=False, linewidth=0.8))
                for center, radius in zip(self.centers, self.radii, strict=True)
            ]
            ax.set(xlabel="Feature 1", ylabel="Feature 2", aspect="equal")
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=3, frameon=False)

    def _classes(self) -> dict[str, np.ndarray]:
        """Return the training rows under each title in the legend."""
        if self.y_train is None:
            return {"train": self.train}
        codes, names = factorize(np.asarray(self.y_train))
        if len(names) > _MOST_IN_LEGEND:
            return {"train": self.train}
        return {f"train: {n}": self.train[codes == j] for j, n in enumerate(names)}


def _thin(rows: np.ndarray, share: float) -> np.ndarray:
    """Return a fixed random `share` of `rows`, and at least one."""
    size = max(1, round(share * len(rows)))
    return np.sort(np.random.default_rng(0).permutation(rows)[:size])

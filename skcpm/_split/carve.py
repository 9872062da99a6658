"""Splits that hold out most of the data in some regions (balls) of the feature space."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_consistent_length

from skcpm._calling.nesting import Estimator
from skcpm._checks import listed, warn
from skcpm._data.id_names import resolve_columns
from skcpm._data.ids import Ids, find_ids, group_of_each_item, id_positions
from skcpm._data.table import Column, TableLike, drop_columns, take_rows
from skcpm._split.balls import Plan, divide_balls, place_balls
from skcpm._split.base import SplitterWithIds
from skcpm._split.plan import KEEP, TEST_SIZE, make_plan
from skcpm._split.reserve import draw_test, reserve_by_ball, set_aside
from skcpm._split.seeds import Seed, draw_seeds, seeded_clone
from skcpm._split.space import Space, as_points, make_space, mean_points


class CarveOutSplit(SplitterWithIds):
    """Test where the training data is thin, and keep the data that would fill the gap.

    Each split carves some balls out of the feature space. A little of each ball
    stays in ``train``; the rest is shared between ``test`` and ``aug``, which also
    holds all of ``train``. What a model gains on ``test`` by training on ``aug`` is
    what its epistemic uncertainty should have predicted.

    Parameters
    ----------
    n_splits : int, default=5
        How often to carve. The splits are drawn independently, so a row can be
        tested in several or in none.
    n_balls : int, default=12
        Number of balls, unless `centers` gives it.
    radius : "auto", float or array-like of shape (n_balls,), default="auto"
        Euclidean radius. Features are not rescaled: see `embedding`. "auto" widens
        each ball until it holds `max_neighbors` points or, without that, until the
        balls hold a fifth of the data in equal parts.
    keep : float or array-like of shape (n_balls,), default=0.1
        The share of a ball that stays in ``train``.
    test_size : float or array-like of shape (n_balls,), default=0.225
        The share of the rest that goes to ``test``.
    centers : array-like of shape (n_balls, n_features), default=None
        Where to carve, without the id columns and after any `embedding`. By default
        each centre is a random point that lies in no earlier ball.
    max_neighbors : int, default=None
        The most points that a ball may hold. With a numeric `radius`, each centre
        is the candidate that comes closest; a tie goes to the first drawn.
    n_candidates : int, default=500
        How many candidates to draw for each centre.
    ambiguous : array-like of bool of shape (n_balls,), default=None
        Tests whether an uncertainty is fooled by noise. Seven eighths of the data are
        set aside, and all test rows come from them. A flagged ball gives those with at
        most four of their six nearest rows (their own included) in one class, and
        any other ball a random 3.5%. The share `test_size` then goes unused.
    random_state : int, RandomState instance or None, default=None
        Seeds the splits. Pass an int for the same splits at every call.
    printed_p, printed_q : float or array-like of shape (n_balls,), default=None
        In place of `keep` and `test_size`: a ball gives p·q to ``train``, 1 − p to
        ``test`` and p·(1 − q) to ``aug`` alone.
    embedding : transformer, default=None
        Gives the space in which to carve. A clone is fitted on the features of all
        rows, without `y`. The estimator still gets `X` itself.
    rater_column, item_column, group_column : str or int, default=None
        Id columns of `X`, which take no part in distances. A group, or else an item,
        is one point at the mean of its rows, and its rows stay together. The first two
        are found by name, or turned off by False, as in :class:`ItemKFold`.

    Notes
    -----
    A ball is open: a point at the radius, to within rounding error, is outside. A
    point in several balls belongs to the first. Shares are rounded half up, and each
    remainder is carried to the next ball.

    This is Algorithms 1 to 4 of the supplement to "The Evaluation and Calibration of
    Epistemic Uncertainty Estimates". `keep` and `test_size` are p and q as its tables
    use them; `printed_p` and `printed_q` are p and q as its Algorithm 1 reads.

    Examples
    --------
    >>> import numpy as np
    >>> from skcpm.model_selection import CarveOutSplit
    >>> X = np.arange(100).reshape(-1, 1)
    >>> cv = CarveOutSplit(1, centers=[[49.5]], radius=25, keep=0.2, test_size=0.25)
    >>> [(len(train), len(test), len(aug)) for train, test, aug in cv.split_with_aug(X)]
    [(60, 10, 90)]
    """

    __metadata_request__split: ClassVar = {"groups": True, "items": True}

    def __init__(
        self,
        n_splits: int = 5,
        n_balls: int = 12,
        radius: ArrayLike = "auto",
        keep: ArrayLike = KEEP,
        test_size: ArrayLike = TEST_SIZE,
        centers: ArrayLike | None = None,
        max_neighbors: int | None = None,
        n_candidates: int = 500,
        ambiguous: ArrayLike | None = None,
        random_state: Seed = None,
        *,
        printed_p: ArrayLike | None = None,
        printed_q: ArrayLike | None = None,
        embedding: Estimator = None,
        rater_column: Column | None = None,
        item_column: Column | None = None,
        group_column: Column | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.n_balls = n_balls
        self.radius = radius
        self.keep = keep
        self.test_size = test_size
        self.centers = centers
        self.max_neighbors = max_neighbors
        self.n_candidates = n_candidates
        self.ambiguous = ambiguous
        self.random_state = random_state
        self.printed_p = printed_p
        self.printed_q = printed_q
        self.embedding = embedding
        self.rater_column = rater_column
        self.item_column = item_column
        self.group_column = group_column
        make_plan(self)

    def split(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        groups: Any = None,
        *,
        items: Any = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the row positions ``(train, test)``. See :meth:`carve` for the arguments."""
        return ((c.train, c.test) for c in self.carve(X, y, groups, items=items))

    def split_with_aug(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        groups: Any = None,
        *,
        items: Any = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield the row positions ``(train, test, aug)``. See :meth:`carve`."""
        return ((c.train, c.test, c.aug) for c in self.carve(X, y, groups, items=items))

    def carve(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        groups: Any = None,
        *,
        items: Any = None,
    ) -> Iterator[Bunch]:
        """Yield each split together with its balls.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n_samples, ...)
            The data, with any id columns.
        y : array-like of shape (n_samples,), default=None
            The labels, which only `ambiguous` needs.
        groups, items : array-like of shape (n_samples,), default=None
            The ids that are not columns of `X`.

        Yields
        ------
        Bunch
            ``train``, ``test`` and ``aug`` hold sorted row positions, and ``ball`` each
            row's ball, or -1. ``centers`` and ``radii`` describe the balls.
        """
        plan = make_plan(self)
        check_consistent_length(X, y)
        embedding_seed, *seeds = draw_seeds(self.random_state, self.n_splits + 1)
        columns = resolve_columns(X, self._id_columns(), {"items": items})
        features = drop_columns(X, set(id_positions(X, **columns).values()))
        rows = make_space(self._embed(features, embedding_seed))
        if plan.centers is not None and plan.centers.shape[1] != rows.n_features:
            raise ValueError(
                f"centers has {plan.centers.shape[1]} columns, but X has {rows.n_features} "
                f"features, counted without id columns and after any embedding."
            )
        units = find_units(X, columns["item_column"], self.group_column, items, groups)
        space = rows if units is None else make_space(mean_points(rows.points, units))
        point_of_row = np.arange(rows.n_points) if units is None else units.codes
        for seed in seeds:
            carving = _carve(space, rows, y, plan, np.random.RandomState(seed))
            for name in ("train", "test", "aug"):
                carving[name] = np.flatnonzero(carving[name][point_of_row])
            carving.ball = carving.ball[point_of_row]
            self._check_sets(carving)
            yield carving

    def _embed(self, features: TableLike, seed: int) -> Any:
        """Return each row's coordinates in the space that is carved."""
        if self.embedding is None:
            return as_points(features)
        embedding = seeded_clone(self.embedding, seed)
        if hasattr(embedding, "fit_transform"):
            return as_points(embedding.fit_transform(features))
        return as_points(embedding.fit(features, None).transform(features))

    def _check_sets(self, carving: Bunch) -> None:
        sizes = np.bincount(carving.ball + 1, minlength=len(carving.radii) + 1)[1:]
        printed = self.printed_p is not None
        if not carving.test.size:
            shares = "lower printed_p" if printed else "raise test_size, lower keep"
            fix = shares if self.ambiguous is None else "change ambiguous"
            raise ValueError(
                f"The test set is empty: with radius={self.radius!r} the balls hold "
                f"{sizes.sum()} of n_samples={len(carving.ball)} rows. Raise radius or "
                f"n_balls, {fix}, or check any centers."
            )
        if not carving.train.size:
            raise ValueError(
                f"The training set is empty: with radius={self.radius!r} the balls hold "
                f"all rows. Lower radius, or raise {'printed_q' if printed else 'keep'}."
            )
        if not sizes.all():
            warn(
                f"Balls {listed(np.flatnonzero(sizes == 0))} (counted from 0) are empty: they "
                f"lie outside the data, or inside earlier balls. Check centers and radius."
            )


def find_units(
    X: TableLike,
    item_column: Column | None,
    group_column: Column | None,
    items: Any = None,
    groups: Any = None,
) -> Ids | None:
    """Return the ids of what must stay together: groups, or else items, if known."""
    items = find_ids(X, "item", item_column, items)
    groups = find_ids(X, "group", group_column, groups)
    if items is not None and groups is not None:
        group_of_each_item(items, groups)
    return groups or items


def _carve(
    space: Space, rows: Space, y: Any, plan: Plan, rng: np.random.RandomState
) -> Bunch:
    """Carve once, and return the sets as masks over the points of `space`."""
    points = pool = np.arange(space.n_points)
    if plan.ambiguous is not None:
        reserve, pool = set_aside(space.n_points, rng)
    balls = place_balls(space, pool, plan, rng)
    test, added = divide_balls(balls, plan, rng)
    aug = np.isin(points, pool) & ~np.isin(points, test)
    members = [ball.members for ball in balls]
    if plan.ambiguous is not None:
        reserved = reserve_by_ball(space, reserve, balls)
        test = draw_test(reserved, plan.ambiguous, space, rows, y, rng)
        members = list(map(np.append, members, reserved))
    ball_of_point = np.full(space.n_points, -1)
    for j, inside in enumerate(members):
        ball_of_point[inside] = j
    return Bunch(
        train=aug & ~np.isin(points, added),
        test=np.isin(points, test),
        aug=aug,
        ball=ball_of_point,
        centers=np.array([ball.center for ball in balls]),
        radii=np.array([ball.radius for ball in balls]),
    )


def train_test_aug_split(
    X: TableLike, y: Any, *, groups: Any = None, items: Any = None, **settings: Any
) -> tuple[Any, Any, Any, Any, Any, Any]:
    """Carve once, and return the three sets as data.

    Parameters
    ----------
    X, y, groups, items
        As for :meth:`CarveOutSplit.carve`.
    **settings
        Any parameter of :class:`CarveOutSplit` but `n_splits`.

    Returns
    -------
    X_train, X_test, X_aug, y_train, y_test, y_aug
        In the containers that `X` and `y` came in.

    Examples
    --------
    >>> from skcpm.datasets import make_carve_out_toy
    >>> from skcpm.model_selection import train_test_aug_split
    >>> X, y = make_carve_out_toy(6000, random_state=0)
    >>> X_train, X_test, X_aug, y_train, y_test, y_aug = train_test_aug_split(X, y)
    >>> len(X_train), len(X_test), len(X_aug)
    (4920, 243, 5757)
    """
    sets = next(CarveOutSplit(1, **settings).split_with_aug(X, y, groups, items=items))
    return tuple(take_rows(data, rows) for data in (X, y) for rows in sets)

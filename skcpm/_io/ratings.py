"""What `read_ratings` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from skcpm._checks import listed
from skcpm._io.classes import Scale
from skcpm._io.files import Source, about, for_table, source_name
from skcpm._io.joins.answers import read_answers
from skcpm._io.joins.features import FeatureRows, read_features
from skcpm._io.joins.match import Match, Origin, match_file, match_own_rows
from skcpm._io.joins.predictions import KINDS, read_predictions
from skcpm._io.layouts.layouts import take_ids
from skcpm._io.table import as_list
from skcpm._messages import Option, refusal

_BY_ROW = ("y", "y_proba", "y_pred_counts", "y_pred", "answers")
_ARGUMENTS = (*_BY_ROW, "items", "raters", "groups", "order")
_ROLES = ("rater", "item", "group", "order", "rating")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RatingTable:
    """Ratings from :func:`read_ratings`, which unpack into any metric with ``**``.

    Every array has one row for each row of `y`.

    Attributes
    ----------
    y : ndarray or DataFrame
        The ratings: 1-D, 2-D with one column per repeat, or a frame of counts.
    items, raters, groups, order, questions : ndarray or None
        The ids. Items that are keyed by several columns are a frame.
    labels : list
        The classes. They are passed on to a metric only if you gave them or asked for
        bins, so that `weights` never takes the alphabet for the order of a scale.
    from_counts : bool
        Whether `y` holds counts.
    features, y_proba, y_pred_counts, y_pred, answers : DataFrame or None
        What :meth:`with_features`, :meth:`with_predictions` and :meth:`with_answers` added.
    notes : tuple of str
        How the files were read.
    warnings : tuple of str
        The rows that were lost and the doubts that remain, each also raised as a
        `CPMWarning`.
    """

    y: Any
    labels: list[Any]
    from_counts: bool = False
    y_proba: pd.DataFrame | None = None
    y_pred_counts: pd.DataFrame | None = None
    answers: pd.DataFrame | None = None
    y_pred: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    _scale: Scale = field(default_factory=Scale)
    _origin: Origin
    _features: FeatureRows | None = None

    @cached_property
    def features(self) -> pd.DataFrame | None:
        """The features, with a row for each row of `y`."""
        return self._features and self._features.take(slice(None))

    @property
    def items(self) -> np.ndarray | pd.DataFrame | None:
        """What was rated."""
        return self._ids("item")

    @property
    def raters(self) -> np.ndarray | None:
        """Who rated."""
        return self._ids("rater")

    @property
    def groups(self) -> np.ndarray | None:
        """The unit that holds each item."""
        return self._ids("group")

    @property
    def order(self) -> np.ndarray | None:
        """When each rating was given."""
        return self._ids("order")

    @property
    def questions(self) -> np.ndarray | None:
        """The question that each row answers, if the file has several."""
        return None

    def _by_question(self) -> dict[Any, "RatingTable"]:
        """Return the ratings of each question; if there are none, all of them under None."""
        return {None: self}

    def _ids(self, role: str) -> Any:
        columns = {k: v.values() for k, v in self._origin.ids.get(role, {}).items()}
        first = next(iter(columns.values()), None)
        return pd.DataFrame(columns) if len(columns) > 1 else first

    def keys(self) -> list[str]:
        """Name the arguments that ``**`` passes to a metric."""
        given = [name for name in _ARGUMENTS if getattr(self, name) is not None]
        given += ["labels"] * self._scale.declared
        return given + ["from_counts"] * self.from_counts

    def __getitem__(self, name: str) -> Any:
        if name not in self.keys():
            raise KeyError(name)
        return self._ordered(self.y) if name == "y" else getattr(self, name)

    def _ordered(self, y: Any) -> Any:
        """Give the ratings back their type, if they came as an ordered categorical."""
        if (dtype := self._scale.dtype) is None:
            return y
        frame = pd.DataFrame(y).astype(dtype)
        return frame if y.ndim > 1 else frame[0].array

    def __repr__(self) -> str:
        total = self.y.to_numpy().sum() if self.from_counts else pd.notna(self.y).sum()
        ids = {r: pd.DataFrame(self._ids(r)) for r in _ROLES[:3]}
        sizes = [f"{len(v.drop_duplicates()):,} {r}s" for r, v in ids.items() if v.size]
        scale = f"classes {listed(self.labels)}" if self.labels else "continuous"
        return f"<RatingTable: {', '.join([f'{total:,} ratings', *sizes])}; {scale}>"

    def to_frame(self) -> pd.DataFrame:
        """Return one row per rating, whatever the layout of the file.

        Returns
        -------
        DataFrame
            ``item`` and ``rating``; ``rater``, ``group`` and ``order`` where known; then
            the features. A feature with one of those five names gains ``_feature``.
        """
        frame, row = self._long_form()
        names = {role: f"{role}_feature" for role in _ROLES}
        more = self._features.take(row).rename(columns=names) if self._features else []
        return frame.join(more)

    def _long_form(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the ids and the value of each rating, and its row in `y`."""
        row, rating, order = np.arange(len(self.y)), self.y, self.order
        items = row if self.items is None else self.items
        if isinstance(items, pd.DataFrame):
            keys = items.itertuples(index=False, name=None)
            items = np.array(list(map(repr, keys)), dtype=object)
        if self.from_counts:
            votes = np.arange(self.y.size).repeat(self.y.to_numpy().ravel())
            row, column = np.divmod(votes, self.y.shape[1])
            rating = self.y.columns.to_numpy()[column]
        elif self.y.ndim > 1:
            row, column = np.nonzero(pd.notna(self.y))
            rating = self.y[row, column]
            # With no raters, the columns may as well be people as occasions.
            order = None if self.raters is None else column + 1
        ids = {"rater": self.raters, "item": items, "group": self.groups}
        columns = {role: v[row] for role, v in ids.items() if v is not None}
        frame = pd.DataFrame(columns | ({} if order is None else {"order": order}))
        frame["rating"] = pd.Series(self._ordered(rating)).infer_objects()
        return frame, row

    def with_features(
        self,
        source: Source | None = None,
        *,
        features: str | Sequence[str] | None = None,
        **options: Any,
    ) -> "RatingTable":
        """Add features for a model, from a file of items or from the ratings' own file.

        Ratings whose item the file lacks are left out, with a warning that names them.

        Parameters
        ----------
        source : path or DataFrame, default=None
            A table with one row per item, or per rater and item.
        features : str or list of str, default=None
            The columns, which are looked for in `source` and then in the ratings' own
            file. By default, the numeric columns of `source`.
        **options
            How to read `source`: `item`, `rater`, `order` and `question` if its columns have
            other names than the ratings', and `where`, `sep`, `decimal`, `encoding`, `sheet`,
            `header_row`, `skip_rows` and `number_columns` as in :func:`read_ratings`.

        Returns
        -------
        RatingTable
            A copy with `features`, which :meth:`to_frame` includes.
        """
        result, own = self, (names := as_list(features))
        if source is not None:
            with about(source, "items"):
                match = match_file(self._origin, source, names, options)
                theirs, ours = match.table, self._origin.table
                own = [n for n in names if ours.has(n) and not theirs.has(n)]
                result, options = self._matched(match), {}
                if not names or own != names:
                    result = result._adding(match, [n for n in names if n not in own])
            result = result._with_remarks(match, source, "items")
        elif not names:
            raise refusal("Give a file of features,", "or name columns in {features}.")
        if not own:
            return result
        with about(self._origin.source):
            return result._adding(match_own_rows(result._origin, options, "items"), own)

    def _adding(self, match: Match, names: list[str]) -> Self:
        answers = self._origin.table.named(self._origin.roles.rating)
        new, earlier = read_features(match, names, answers), self._features
        return replace(self, _features=earlier.beside(new) if earlier else new)

    def _with_all_items(self, source: Source, names: list[str], options: dict) -> Self:
        """As `with_features`, but also read the rows of `source` that have no rating."""
        with about(source, "items"):
            match = match_file(self._origin, source, names, options, cut=False)
            result = self._matched(match)._adding(match, names)
        return result._with_remarks(match, source, "items")

    def with_predictions(
        self,
        source: Source | None = None,
        *,
        proba: str | Sequence[str] | None = None,
        logits: str | Sequence[str] | None = None,
        log_proba: str | Sequence[str] | None = None,
        samples: str | Sequence[str] | None = None,
        sample_counts: str | Sequence[str] | None = None,
        missing: Sequence[Any] | None = None,
        predicted: str | None = None,
        answer_map: Mapping[Any, Any] | None = None,
        **options: Any,
    ) -> "RatingTable":
        """Add a model's stored predictions, ready for ``cpm_report(**ratings)``.

        Ratings with no prediction are left out, with a warning that names them.

        Parameters
        ----------
        source : path or DataFrame, default=None
            A table with one row per item, or per rater and item. By default, the
            ratings' own file.
        proba, logits, sample_counts : str or list of str, default=None
            One column per class; give at most one of these and `samples`. A column's
            name gives its class (``p_yes``), or else its place in the `labels` that you
            gave. One column will do for two classes. By default, probabilities are
            looked for in columns that are named for the classes.
        log_proba : str or list of str, default=None
            Log-probabilities: in such columns, of the class that another column names,
            or as top tokens, whose spellings of a class add up.
        samples : str or list of str, default=None
            Columns of sampled answers, or one column with several rows for each id.
        missing : list, default=None
            The sampled answers that mean no answer.
        predicted : str, default=None
            For continuous ratings, the column of predicted ones. By default, the one
            named like ``prediction`` or ``y_pred``, or the only one of `source` besides ids.
        answer_map : dict, default=None
            The class of each token or sampled answer that is not spelt as one.
        **options
            How to read `source`, as in :meth:`with_features`.

        Returns
        -------
        RatingTable
            A copy with `y_proba`, `y_pred_counts` or `y_pred`.
        """
        columns = proba, logits, log_proba, samples, sample_counts, predicted
        given = {KINDS[k]: as_list(v) for k, v in enumerate(columns) if v is not None}
        if len(given) > 1:
            raise refusal("", "Give {} or {}, not both.", *map(Option, given))
        usual = "predicted" if self._scale.continuous else "proba"
        kind, names = given.popitem() if given else (usual, [])
        scale = self._scale_with(missing, answer_map)
        role = "own predictions" if source is None else "predictions"
        with about(self._origin.source if source is None else source, role):
            if source is None:
                match = match_own_rows(self._origin, options, "predictions")
            else:
                is_log = kind == "log_proba"  # Whose lists of tokens are not opened.
                wanted = [n.removesuffix(".*") for n in names] if is_log else names
                match = match_file(self._origin, source, wanted, options, fold=is_log)
            table = read_predictions(match, kind, names, scale, self._scale.declared)
        result = self._matched(match)._with_remarks(match, source, role)
        if kind == "predicted":
            return replace(result, y_pred=table)
        y, labels = result.y, self.labels
        if new := [c for c in table if c not in labels]:  # Classes that no rater chose.
            labels = sorted(labels + new)
            if self.from_counts:
                y = y.reindex(columns=pd.Index(labels, dtype=object), fill_value=0)
        result = replace(result, y=y, labels=labels, y_proba=None, y_pred_counts=None)
        if kind in ("proba", "logits", "log_proba"):
            return replace(result, y_proba=table[labels])
        return replace(result, y_pred_counts=table[labels])

    def with_answers(
        self,
        source: Source,
        *,
        answers: str | Sequence[str] | None = None,
        judge: str | Sequence[str] | None = None,
        missing: Sequence[Any] | None = None,
        answer_map: Mapping[Any, Any] | None = None,
        **options: Any,
    ) -> "RatingTable":
        """Add the labels that judges gave, ready for ``judge_report(**ratings)``.

        Parameters
        ----------
        source : path, list of paths or DataFrame
            A table with a column for each judge, or a row for each judge and item.
        answers : str or list of str, default=None
            The columns of answers: by default those that hold classes, or scores on the
            scale of the ratings.
        judge : str or list of str, default=None
            The columns that name each row's judge: by default ``judge`` or ``model``,
            if there is one. With a file for each judge, it is ``"file"``.
        missing : list, default=None
            The values that mean no answer: by default ``NA`` and its like. Any other
            value that is no class counts as a disagreement.
        answer_map : dict, default=None
            The class of each answer that is not spelt as one, such as ``{"PASS": 1}``.
            Unasked, true and false match 1 and 0, or yes and no.
        **options
            How to read `source`, as in :meth:`with_features`. It is matched by item.

        Returns
        -------
        RatingTable
            A copy with `answers`.
        """
        names, scale = as_list(answers), self._scale_with(missing, answer_map)
        ids = {role: own for role, own in self._origin.ids.items() if role == "item"}
        origin = replace(self._origin, ids=ids)
        with about(source, "answers"):
            match = match_file(origin, source, names + as_list(judge), options)
            is_own = source is origin.source or (
                isinstance(source, str | Path) and str(source) == str(origin.source)
            )
            rated = origin.table.named(origin.roles.rating) if is_own else []
            found = read_answers(match, names, as_list(judge), scale, rated)
        return replace(self._with_remarks(match, source, "answers"), answers=found)

    def _scale_with(self, missing: Any, answer_map: Mapping | None) -> Scale:
        absent = None if missing is None else as_list(missing)
        return replace(
            self._scale,
            labels=self.labels,
            missing=absent,
            answer_map=dict(answer_map or {}),
        )

    def _matched(self, match: Match) -> Self:
        """Keep the rows that `match` found."""
        keep, origin = match.rating_key >= 0, self._origin
        ids = {role: take_ids(columns, keep) for role, columns in origin.ids.items()}
        kept: Any = {"_origin": replace(origin, rows=origin.rows[keep], ids=ids)}
        if features := self._features:
            kept["_features"] = features._replace(rows=features.rows[keep])
        for name in _BY_ROW:
            if isinstance(table := getattr(self, name), pd.DataFrame):
                kept[name] = table[keep].reset_index(drop=True)
            elif table is not None:
                kept[name] = table[keep]
        return replace(self, **kept)

    def _with_remarks(self, match: Match, source: Source | None, role: str) -> Self:
        name = "" if source is None else f"{source_name(source)}: "
        notes = tuple(name + for_table(note, role) for note in match.table.notes)
        doubts = tuple(name + for_table(doubt, role) for doubt in match.table.warnings)
        return replace(self, notes=self.notes + notes, warnings=self.warnings + doubts)

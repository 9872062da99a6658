"""The command that settles each item's label: `label`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from skcpm._analysis.checks.judges import SLIGHT_KAPPA
from skcpm._analysis.results import findings_of
from skcpm._checks import counted, listed, warn
from skcpm._cli.model import Summary
from skcpm._cli.outputs import check_fits, write_table
from skcpm._cli.questions import one_table
from skcpm._data.labels import scale_ranks
from skcpm._data.ratings import Ratings, read_arrays
from skcpm._data.table import row_codes
from skcpm._rater_model import RaterModel
from skcpm._stats.cells import CellTable, Task
from skcpm._stats.jackknife import Estimate
from skcpm._stats.measuring import Measured
from skcpm._stats.mixture import Mixture
from skcpm._stats.votes import cell_counts
from skcpm.datasets import RatingTable
from skcpm.metrics import soft_labels

_SURE = 0.8
_CLEARLY_WORSE = 0.05  # A rater this far below the median accuracy is named.
_NO_CERTAINTY = (
    "The ratings agree too little to estimate a certainty, so it is left empty."
)
_MODELS = {"graded": "a graded response model", "confusion": "Dawid and Skene's model"}


def label(args: Namespace, ratings: RatingTable) -> Summary:
    """Write each item's consensus and soft label, for each question, least certain first."""
    _check_flags(args, ratings)
    tables, notes, unsettled, at_chance = {}, {}, [], []
    for question, part in ratings._by_question().items():
        keys, items = _item_keys(part)
        layout: dict[str, Any] = {"items": items, "raters": part.raters}
        layout |= {"labels": part.labels, "from_counts": part.from_counts}
        votes = read_arrays(part.y, **layout)
        is_shared = len(votes.items.names) < votes.n_cells
        if not (is_shared or votes.repeated.any()):
            unsettled.append(question)
            continue
        soft = soft_labels(part.y, **layout)
        if is_shared:
            traits, notes[question] = _by_raters(part, items, args.kind)
        else:
            traits, notes[question] = _by_votes(votes, soft)
        alphas = _agreement(votes, with_order=is_shared)
        if alphas and not any(alpha.is_positive() for alpha in alphas):
            at_chance.append(question)
            if all(_rules_out_certainty(alpha, is_shared) for alpha in alphas):
                traits, notes[question] = traits.assign(certainty=np.nan), _NO_CERTAINTY
        columns = [keys.loc[soft.index], traits, soft.add_prefix("p_")]
        tables[question] = pd.concat(columns, axis=1)
    _check_settled(tables, unsettled)
    if at_chance:
        where = "" if ratings.questions is None else f" on {listed(at_chance)}"
        warn(
            f"The ratings{where} are not shown to agree better than chance, so the labels "
            f"may say little about the items."
        )
    table = one_table(ratings, tables).sort_values(
        "certainty", kind="stable", na_position="first"
    )
    if infer_dtype(table["consensus"]).startswith("mixed"):  # Parquet takes one type.
        table["consensus"] = table["consensus"].astype(str)
    check_fits(args.out, len(table))
    write_table(table, args.out, overwrite=args.force)
    headline = (
        f"Wrote {counted(len(table), 'label')} to {args.out}, least certain first: "
        f"{(table['certainty'] < _SURE).sum():,} with a certainty below {_SURE}."
    )
    texts = list(dict.fromkeys(notes.values()))
    if len(texts) > 1:
        texts = [f"{question}: {note}" for question, note in notes.items()]
    return Summary(headline, tuple(findings_of("label", "note", texts)))


def _check_flags(args: Namespace, ratings: RatingTable) -> None:
    if args.continuous:
        raise ValueError(
            "A label is a class. Cut a slider into classes with --bins, in place of "
            "--continuous."
        )
    if args.weights:
        raise ValueError("--weights does not change a label: leave it out.")
    if args.kind != "auto" and ratings.raters is None:
        raise ValueError(
            "--kind chooses a model of the raters: name them with --rater."
        )


def _check_settled(tables: dict[Any, pd.DataFrame], unsettled: list[Any]) -> None:
    if not tables:
        raise ValueError(
            "Every item has one rating, so there is nothing to settle. If several rows "
            "are about one item, name the column that tells which with --item."
        )
    if unsettled:
        warn(f"Left out, since every item has one rating: {listed(unsettled)}.")


def _agreement(votes: Ratings, *, with_order: bool) -> list[Estimate]:
    """Return Krippendorff's alpha, at each level that the labels draw on."""
    table = CellTable(votes, cluster="item", task=Task.RELIABILITY)
    names = ["alpha", "_ordinal_alpha"] if with_order else ["alpha"]
    return list(Measured(table, names).estimates.values())


def _rules_out_certainty(alpha: Estimate, by_raters: bool) -> bool:
    """Tell whether agreement is shown to be too low for what the certainty assumes.

    A model of the raters assumes a true class. Plain votes need only be independent.
    """
    return alpha.high is not None and alpha.high < (SLIGHT_KAPPA if by_raters else 0)


def _item_keys(ratings: RatingTable) -> tuple[pd.DataFrame, np.ndarray]:
    """Return each item's ids as the file has them, and the item of each row of ratings."""
    origin = ratings._origin
    keys = origin.id_columns("item")
    if keys.columns.empty:
        keys = pd.DataFrame({"row": [origin.table.row(row) for row in origin.rows]})
    return keys.drop_duplicates(ignore_index=True), row_codes(keys)


def _by_raters(
    ratings: RatingTable, items: np.ndarray, kind: str
) -> tuple[pd.DataFrame, str]:
    """Return the items' traits under a model of the raters, and a note on that model."""
    X, rows = ratings._long_form()
    y, labels = X["rating"].astype(object), pd.Index(ratings.labels, dtype=object)
    scale = ratings._scale
    order = ratings.labels if scale.declared or scale.dtype is not None else None
    ranks = scale_ranks(ratings.labels, order)
    # Ranks, since scikit-learn takes no half points.
    names = labels.astype(str) if ranks is None else pd.Index(ranks)
    model = RaterModel(kind if y.nunique() > 1 else "auto")
    answers = names[labels.get_indexer(y)]
    model.fit(X[["rater"]].assign(item=items[rows]), answers)
    traits = model.item_traits_[["consensus", "certainty", "n_ratings"]]
    consensus = labels.infer_objects()[names.get_indexer(traits["consensus"])]
    note = _describe(model)
    if n_outvoted := _count_outvoted(traits["consensus"], items[rows], answers):
        note += (
            f" For {counted(n_outvoted, 'item')}, weighing the raters gives another label "
            f"than the commonest rating."
        )
    return traits.assign(consensus=consensus), note


def _count_outvoted(consensus: pd.Series, items: np.ndarray, answers: pd.Index) -> int:
    """Count the items on which another class has more ratings than the consensus."""
    votes = pd.DataFrame({"item": items, "answer": answers}).value_counts()
    own = votes.reindex(list(consensus.items()), fill_value=0).droplevel("answer")
    return int(own.lt(votes.groupby("item").max()).sum())


def _describe(model: RaterModel) -> str:
    if len(model.classes_) == 1:
        return "All the ratings are the same."
    accuracy = model.rater_traits_["accuracy"]
    note = (
        f"By {_MODELS[model.kind_]}, the median rater is right {accuracy.median():.0%} of "
        f"the time."
    )
    poorest = accuracy[accuracy < accuracy.median() - _CLEARLY_WORSE].nsmallest(3)
    names = ", ".join(f"{rater} ({share:.0%})" for rater, share in poorest.items())
    return f"{note} Least accurate: {names}." if names else note


def _by_votes(votes: Ratings, soft: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return the items' traits where no raters can be compared, and a note that says so."""
    counts = cell_counts(votes)[np.argsort(votes.items.codes)]
    commonest, certainty = Mixture(counts, np.ones(len(soft))).commonest(counts)
    traits = {
        "consensus": soft.columns[commonest],
        "certainty": certainty,
        "n_ratings": counts.sum(axis=1).astype(np.int64),
    }
    note = (
        "With no raters to compare, every vote counts alike. The consensus is the "
        "commonest rating, and the certainty its chance to lead after many more votes."
    )
    return pd.DataFrame(traits, soft.index), note

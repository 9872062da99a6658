"""Crowds for the benchmark of RaterModel: simulated with known truth, and real.

Each has a frame of rater, item and rating, and if known each item's true class.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri, softmax


class Crowd(NamedTuple):
    ratings: pd.DataFrame
    truth: pd.Series | None = None


def _assign(rng, n_items, n_raters, per_item):
    """Give each item to some raters, of whom a few do much of the work."""
    item = np.repeat(np.arange(n_items), per_item)
    keenness = rng.normal(0, 1.2, n_raters)
    if n_raters > 100 * per_item:  # So many that few draw the same item twice.
        return rng.choice(n_raters, len(item), p=softmax(keenness)), item
    keenness = keenness + rng.gumbel(size=(n_items, n_raters))
    return np.argpartition(-keenness, per_item - 1, axis=1)[:, :per_item].ravel(), item


def _crowd(rng, rater, item, proba, truth):
    rating = (rng.random((len(item), 1)) > proba.cumsum(axis=1)[:, :-1]).sum(axis=1)
    ratings = pd.DataFrame({"rater": rater, "item": item, "rating": rating})
    return Crowd(ratings, pd.Series(truth))


def graded(seed, n_classes, n_items, n_raters, per_item):
    """Raters see a trait through their own thresholds; a tenth answer at random."""
    rng = np.random.default_rng(seed)
    rater, item = _assign(rng, n_items, n_raters, per_item)
    trait = rng.standard_normal(n_items)
    usual = ndtri(rng.dirichlet(np.full(n_classes, 8)).cumsum()[:-1])
    shape = n_raters, 1
    thresholds = usual * rng.lognormal(0, 0.25, shape) + rng.normal(0, 0.4, shape)
    at_most = expit(
        rng.lognormal(1.1, 0.4, shape)[rater] * (thresholds[rater] - trait[item, None])
    )
    proba = np.diff(at_most, axis=1, prepend=0, append=1)
    proba[(rng.random(n_raters) < 0.1)[rater]] = 1 / n_classes
    return _crowd(rng, rater, item, proba, usual.searchsorted(trait))


def unordered(seed, n_classes, n_items, n_raters, per_item, *, hard=0.0, even=5.0):
    """Raters differ in skill and in favourite answers; a seventh ignore the item.

    With `hard`, each item also draws all raters to wrong answers of its own, which neither
    kind of RaterModel assumes. A low `even` makes some classes rare.
    """
    rng = np.random.default_rng(seed)
    rater, item = _assign(rng, n_items, n_raters, per_item)
    shares = np.sort(rng.dirichlet(np.full(n_classes, even))) + 0.1 / n_classes
    truth = rng.choice(n_classes, n_items, p=shares / shares.sum())
    looks = np.eye(n_classes) * (np.log(n_classes) + 1)
    looks += rng.normal(0, 0.5, looks.shape) * (1 - np.eye(n_classes))
    looks = looks[truth] + rng.normal(0, hard, (n_items, n_classes))
    skill = rng.lognormal(0, 0.35, n_raters) * (rng.random(n_raters) > 1 / 7)
    favour = rng.normal(0, 0.6, (n_raters, n_classes))
    proba = softmax(skill[rater, None] * looks[item] + favour[rater], axis=1)
    return _crowd(rng, rater, item, proba, truth)


def ordinal(seed, n_classes, n_items, n_raters, per_item):
    """Items have a true point on a scale, and raters miss it; a quarter ignore the item."""
    rng = np.random.default_rng(seed)
    rater, item = _assign(rng, n_items, n_raters, per_item)
    points = np.arange(n_classes)
    truth = rng.choice(points, n_items, p=rng.dirichlet(np.full(n_classes, 6)))
    looks = -1.3 * np.abs(points - truth[:, None]) ** 0.8
    looks += rng.normal(0, 0.4, looks.shape)
    skill = rng.lognormal(0, 0.7, n_raters) * (rng.random(n_raters) > 1 / 4)
    favour = rng.normal(0, 0.7, (n_raters, n_classes))
    favour += rng.normal(0, 0.3, (n_raters, 1)) * points
    proba = softmax(skill[rater, None] * looks[item] + favour[rater], axis=1)
    return _crowd(rng, rater, item, proba, truth)


def leaning(seed, n_items, n_raters, per_item):
    """Yes is as common as no, but most raters lean towards no, and some are contrary."""
    rng = np.random.default_rng(seed)
    rater, item = _assign(rng, n_items, n_raters, per_item)
    truth = rng.integers(2, size=n_items)
    looks = 2 * truth - 1 + rng.normal(0, 0.5, n_items)
    skill, lean = rng.normal(1, 0.8, n_raters), rng.normal(-0.9, 0.9, n_raters)
    yes = expit(skill[rater] * looks[item] + lean[rater])
    return _crowd(rng, rater, item, np.c_[1 - yes, yes], truth)


def five_bins(slider):
    return pd.cut(slider, np.linspace(-1, 1, 6), labels=False, include_lowest=True)


def real_crowds(folder):
    """Yield each real set that has rater ids. Only the ECGs have reference labels."""

    def read(name, file="ratings"):
        return pd.read_csv(
            folder / name / f"{file}.csv", keep_default_na=False, na_values=""
        )

    def crowd(table, rating, truth=None):
        return Crowd(table[["rater", "item"]].assign(rating=rating).dropna(), truth)

    faces = read("feed_faces")
    yield "faces, emotion", crowd(faces, faces["rating"])
    for name in ("valence", "arousal"):
        yield f"faces, {name}", crowd(faces, five_bins(faces[name]))
    for name in ("convabuse", "risky_choice", "vot_categorisation"):
        table = read(name)
        yield name, crowd(table, table["rating"])
    for task, table in read("hwu_consistency").groupby("task"):
        yield f"texts, {task}", crowd(table, table["rating"])
    table, reference = read("ecg_findings"), read("ecg_findings", "reference")
    for name, truth in reference.set_index("item").items():
        yield f"ECG, {name}", crowd(table, table[name], truth)


def three_raters(crowd, seed):
    """Keep one rating by each of three raters of an item.

    Without reference labels, the truth is the plurality of the item's other raters.
    """
    table = crowd.ratings.sample(frac=1, random_state=seed)
    table = table.drop_duplicates(["rater", "item"])
    kept = table.groupby("item").cumcount() < 3
    if crowd.truth is not None:
        return Crowd(table[kept], crowd.truth)
    votes = table[~kept].groupby("item")["rating"].value_counts().unstack(fill_value=0)
    is_clear = votes.eq(votes.max(axis=1), axis=0).sum(axis=1) == 1
    return Crowd(table[kept], votes[is_clear & (votes.sum(axis=1) >= 5)].idxmax(axis=1))

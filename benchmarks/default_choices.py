"""What ``cells="auto"`` and ``cluster="auto"`` do on known truth, for `estimation.py`."""

from functools import partial
from itertools import product

import numpy as np
from scipy.special import expit, softmax
from tables import show

from skcpm.metrics import continuous_report, cpm_report

ANY = 200_000  # Items enough to stand for the population.


def draw(rng, p):
    return (rng.random((*p.shape[:-1], 1)) > p.cumsum(axis=-1)[..., :-1]).sum(axis=-1)


def two_ratings(rng, p, q, repeated, **ids):
    """Return the arguments of a report, and each cell's true error and whether it repeats."""
    y = (rng.random((len(p), 2)) < p[:, None]).astype(float)
    y[~repeated, 1] = np.nan
    return partial(cpm_report, y, q, **ids), 2 * (p - q) ** 2, repeated


def items_repeated(rng, n, chance, model_error=0.0):
    z = rng.logistic(size=n)
    p, q = expit(z), expit(z + model_error * rng.normal(size=n))
    return two_ratings(rng, p, q, rng.random(n) < chance(p))


def raters_repeated(rng, n, accuracy, chance, *, blind=False, stays=1.0):
    """Each rater is right so often, and is retested with their own `chance`."""
    item, rater = np.divmod(np.arange(n * len(accuracy)), len(accuracy))
    # Raters who drop out stop at a random item, unless they are among the first two.
    last = np.where(
        rng.random(len(accuracy)) < stays, n, rng.integers(n, size=len(accuracy))
    )
    kept = (item < last[rater]) | (rater < 2)
    item, rater = item[kept], rater[kept]
    right = np.array(accuracy)[rater]
    is_yes = (rng.random(n) < 0.5)[item]
    p = np.where(is_yes, right, 1 - right)
    q = np.where(is_yes, 0.8, 0.2) if blind else p
    repeated = rng.random(len(p)) < np.broadcast_to(chance, len(accuracy))[rater]
    return two_ratings(rng, p, q, repeated, raters=rater, items=item)


def slider_repeated(rng, n, chance, growth=0.4):
    """The noise may grow away from the middle of the scale."""
    truth = rng.normal(size=n)
    spread, f = 0.3 + growth * np.abs(truth), truth + 0.3 * rng.normal(size=n)
    y = truth[:, None] + spread[:, None] * rng.normal(size=(n, 2))
    repeated = rng.random(n) < chance(truth)
    y[~repeated, 1] = np.nan
    return partial(continuous_report, y, f), (f - truth) ** 2, repeated


def is_hard(p):
    return np.abs(p - 0.5) < 0.2


STEADY, UNEQUAL = [0.98, 0.8, 0.8, 0.8, 0.8], np.linspace(0.65, 0.95, 8)
UNTYPICAL = {
    "hard items, perfect model": partial(items_repeated, chance=is_hard),
    "hard items, fair model": partial(items_repeated, chance=is_hard, model_error=1),
    "hard items, poor model": partial(items_repeated, chance=is_hard, model_error=3),
    "hard items more often, perfect model": partial(
        items_repeated, chance=lambda p: 0.1 + 2 * p * (1 - p)
    ),
    "the steadiest of 5 raters": partial(
        raters_repeated, accuracy=STEADY, chance=[1, 0, 0, 0, 0]
    ),
    "the same, a rater-blind model": partial(
        raters_repeated, accuracy=STEADY, chance=[1, 0, 0, 0, 0], blind=True
    ),
    "a slider's extreme items": partial(
        slider_repeated, chance=lambda t: np.abs(t) > 1
    ),
}
TYPICAL = {
    "items at random": partial(items_repeated, chance=lambda p: 0.5, model_error=1),
    "8 unequal raters": partial(raters_repeated, accuracy=UNEQUAL, chance=0.25),
    "raters who drop out": partial(
        raters_repeated, accuracy=[0.8] * 8, chance=0.25, stays=0.5
    ),
    "a slider, at random": partial(slider_repeated, chance=lambda t: 0.5, growth=0),
}


def cell_trials(rng, design, n_items, n):
    """Compare each report with the truth of the cells that its verdict is about."""
    _, error, repeated = design(rng, ANY)
    truth = {"all": error.mean(), "repeated": error[repeated].mean()}
    rows, n_refused = [], 0
    for _ in range(n):
        make, *_ = design(rng, n_items)
        try:
            report = make()
        except ValueError as error:
            n_refused += 1
            if "stopping" not in str(error):
                continue
            report = make(stopping="planned")
        own = truth[report.settings["cells"]]
        low, high = report.epsilon_interval or (np.nan, np.nan)
        low_all, high_all = report.interval("epsilon_all") or (np.nan, np.nan)
        rows.append(
            (
                report.settings["cells"] == "repeated",
                report.epsilon - own,
                low <= own <= high,
                low_all <= truth["all"] <= high_all,
                bool(report.warnings),
            )
        )
    switched, bias, covers, covers_all, warned = np.mean(rows, axis=0)
    return {
        "repeated cells alone": f"{switched:.1%}",
        "bias": f"{bias:+.4f}",
        "coverage": f"{covers:.1%}",
        'with cells="all"': f"{covers_all:.1%}",
        "warned": f"{warned:.1%}",
        "refused": f"{n_refused / n:.1%}",
    }


def panel(rng, n_items, n_raters, per_item):
    item = np.repeat(np.arange(n_items), per_item)
    rater = rng.random((n_items, n_raters)).argsort(axis=1)[:, :per_item].ravel()
    return item, rater


def class_panel(rng, item, rater):
    """Raters differ in sharpness and in their taste for each of three classes."""
    z = 1.5 * rng.normal(size=(item.max() + 1, 3))[item]
    bias = 0.6 * rng.normal(size=(rater.max() + 1, 3))[rater]
    sharpness = rng.lognormal(0, 0.4, (rater.max() + 1, 1))[rater]
    return softmax(sharpness * z + bias, axis=1), softmax(z / 2, axis=1)


def class_study(rng, item, rater):
    p, q = class_panel(rng, item, rater)
    return partial(cpm_report, draw(rng, p), q, items=item, raters=rater)


def class_truth(rng):
    """Two new raters of an item err alike only by what the population shares."""
    rater = np.arange(10 * ANY)
    p, q = class_panel(rng, rater // 2, rater)
    return np.mean(((p - q)[::2] * (p - q)[1::2]).sum(axis=1))


def slider_study(rng, item, rater):
    z, n_raters = rng.normal(size=item.max() + 1)[item], rater.max() + 1
    slope, offset, spread = rng.normal([1, 0, 0], [0.2, 0.5, 0.25], (n_raters, 3))[
        rater
    ].T
    y = slope * z + offset + 0.7 * np.exp(spread) * rng.normal(size=len(z))
    return partial(continuous_report, y, 0.6 * z, items=item, raters=rater)


def rater_trials(rng, study, truth, shape, n):
    """Draw new raters for each study, and compare with the population's epsilon."""
    rows, widths, n_refused = [], [], 0
    for _ in range(n):
        make = study(rng, *panel(rng, *shape))
        try:
            report = make()
        except ValueError:
            n_refused += 1
            continue
        low, high = report.epsilon_interval
        rows.append([low <= truth <= high, bool(report.warnings)])
        if len(rows) % 5 == 1:  # A ratio of widths needs few studies.
            widths.append([high - low, np.ptp(make(cluster="item").epsilon_interval)])
    (covers, warned), (width, item_width) = (
        np.mean(rows, axis=0),
        np.mean(widths, axis=0),
    )
    return {
        "coverage": f"{covers:.1%}",
        'width against cluster="item"': f"{width / item_width:.2f}",
        "warned": f"{warned:.1%}",
        "refused": f"{n_refused / n:.1%}",
    }


def check_cells(n, seed):
    rng, n = np.random.default_rng(seed), n // 8
    rows = [
        {"repeats of": name} | cell_trials(rng, design, 200, n)
        for name, design in UNTYPICAL.items()
    ]
    show(f"Untypical repeats, 200 items, {n} studies a row", rows)
    rows = [
        {"repeats of": name, "items": n_items} | cell_trials(rng, design, n_items, n)
        for (name, design), n_items in product(TYPICAL.items(), (20, 200, 1000))
    ]
    show(f"Typical repeats, {n} studies a row", rows)


def check_raters(n, seed):
    rng, n = np.random.default_rng(seed), n // 8
    scales = {
        "classes": (class_study, class_truth(rng)),
        "slider": (slider_study, 0.4**2),
    }
    shapes = (200, 12, 2), (1000, 12, 4), (200, 20, 20), (1000, 40, 4), (1000, 300, 4)
    rows = [
        dict(zip(("scale", "items", "raters", "an item"), (name, *shape), strict=True))
        | rater_trials(rng, *scales[name], shape, n)
        for name, shape in product(scales, shapes)
    ]
    show(f"Between new raters, {n} studies a row", rows)

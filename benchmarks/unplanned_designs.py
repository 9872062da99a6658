"""Studies that were not designed for skcpm. `estimation.py` runs these.

A population is 200,000 items with known distributions, and a study samples from it.
"""

import time
from functools import partial
from itertools import product
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import sem
from tables import REAL_DATA, show

from skcpm._messages import Refusal
from skcpm.metrics import (
    compare_predictions,
    continuous_report,
    cpm_report,
    epistemic_error,
    reliability_report,
    true_collision_probability,
)

SIZE = 200_000


def draw(rng, p, k):
    """Return `k` ratings of each item."""
    return (rng.random((len(p), k, 1)) > p.cumsum(axis=1)[:, None, :-1]).sum(axis=2)


def disturbed(rng, p, spread):
    return softmax(np.log(p + 0.02) + rng.normal(0, spread, p.shape), axis=1)


def covers(report, measure, truth):
    interval = report.interval(measure)
    return interval is not None and interval[0] - 1e-12 <= truth <= interval[1] + 1e-12


def percent(flags):
    return f"{np.mean(flags):.1%}"


def most_alike(y):
    """Return the size of the largest agreeing group after each rating."""
    return np.cumsum(y[..., None] == np.arange(y.max() + 1), axis=1).max(axis=2)


def loosened(rule, exceptions, fewest, most):
    """Let some items that would have stopped go on, and some others stop at once."""

    def n_ratings(rng, y, p):
        n = rule(rng, y, p)
        other = np.where(n == fewest, most, fewest)
        return np.where(rng.random(len(y)) < exceptions, other, n)

    return n_ratings


def is_hard(p):
    return p.max(axis=1) < np.median(p.max(axis=1))


# Each design gives every item's number of ratings, from its answers or its distribution.
RULES = {
    "a tie-breaker": lambda rng, y, p: 2 + (y[:, 0] != y[:, 1]),
    "until three agree": lambda rng, y, p: 1 + (most_alike(y)[:, :-1] < 3).sum(axis=1),
    "three, then five": lambda rng, y, p: 3 + 2 * (most_alike(y)[:, 2] < 3),
    "a second opinion on positives": lambda rng, y, p: 1 + (y[:, 0] > 0),
}
SIZES = dict(zip(RULES, [(2, 3), (3, 4), (3, 5), (1, 2)], strict=True))
LOOSE_RULES = {
    f"{name}, {share:.0%} exceptions": loosened(rule, share, *SIZES[name])
    for name, rule in RULES.items()
    for share in (0.1, 0.25)
}
PLANS = {
    "hard items get 3, not 2": lambda rng, y, p: 2 + is_hard(p),
    "hard items get 5, not 3": lambda rng, y, p: 3 + 2 * is_hard(p),
    "one class gets 4, not 2": lambda rng, y, p: 2 + 2 * (p.argmax(axis=1) == 1),
}


def epsilon_by_hand(y, q):
    """Return ε from a table with no gaps."""
    k, counts = y.shape[1], (y[..., None] == np.arange(q.shape[1])).sum(axis=1)
    true = (counts * (counts - 1)).sum(axis=1) / (k * (k - 1))
    return np.mean(true + (q * (q - 2 * counts / k)).sum(axis=1))


def obeying(report, answer, *arguments, **options):
    """Return the report, and whether it had to be told `answer` first."""
    try:
        return report(*arguments, **options), False
    except ValueError as error:
        if f'stopping="{answer}"' not in str(error):
            raise
        return report(*arguments, **options, stopping=answer), True


def play(rng, design, answer, sample, truth, n):
    """Play a design `n` times on ``sample()``, as counts or as a crowd's shuffled rows.

    The bias is taken against the ratings that every item would have had anyway, or two.
    Their estimate is unbiased, and shares most of the luck of the sample.
    """
    results = []
    for j in range(n):
        y, p, q = sample()
        size = design(rng, y, p)
        item, turn = rng.permutation(
            np.argwhere(np.arange(y.shape[1]) < size[:, None])
        ).T
        if j % 2:
            raters = (rng.integers(100, size=len(y))[item] + turn) % 100
            study = {"y": y[item, turn], "y_proba": q[item], "items": item}
            study["raters"] = raters
        else:
            counts = np.zeros(q.shape, int)
            np.add.at(counts, (item, y[item, turn]), 1)
            study = {"y": counts, "y_proba": q, "from_counts": True}
        study["labels"] = range(q.shape[1])
        report, asked = obeying(cpm_report, answer, **study)
        fair = epsilon_by_hand(y[:, : max(size.min(), 2)], q)
        corrected = not asked and report.settings["stopping_rule"] is not None
        pooled = study | {"raters": None}
        before = epistemic_error(**pooled, stopping="planned", cells="all")
        errors = before - fair, report.epsilon - fair
        results.append((corrected, asked, covers(report, "epsilon", truth), *errors))
    corrected, asked, covered, before, error = np.transpose(results)
    return {
        "corrected": percent(corrected),
        "asked": percent(asked),
        "bias, uncorrected": f"{before.mean():+.3f}",
        "bias": f"{error.mean():+.4f} ± {sem(error):.4f}",
        "coverage": percent(covered),
    }


def check_added_ratings(rng, n):
    clear = 0.97 * np.eye(4)[rng.integers(4, size=SIZE)] + 0.0075
    mixed = np.where(rng.random((SIZE, 1)) < 0.3, rng.dirichlet([5] * 4, SIZE), clear)
    for name, p, rules in [
        ("2 classes", rng.dirichlet([1.2, 0.8], SIZE), RULES | LOOSE_RULES),
        ("5 classes", rng.dirichlet([0.4] * 5, SIZE), RULES | LOOSE_RULES),
        ("4 classes, clear items beside hard ones", mixed, {}),
    ]:
        q = disturbed(rng, p, 0.7)
        truth = np.square(p - q).sum(axis=1).mean()

        def sample(p=p, q=q):
            items = rng.choice(SIZE, 200)
            return draw(rng, p[items], 7), p[items], q[items]

        rows = [
            {"design": key} | play(rng, design, answer, sample, truth, n)
            for designs, answer in ((rules, "answers"), (PLANS, "planned"))
            for key, design in designs.items()
        ]
        show(f"{name}: 200 items, true ε {truth:.3f}, {n} studies a row", rows)


def check_real_votes(rng, n):
    """Draw each rule's ratings from an item's real votes, without replacement."""
    if not REAL_DATA:
        return
    votes = pd.read_csv(Path(REAL_DATA, "dices_votes", "votes.csv"))
    counts = votes[["No", "Yes", "Unsure"]].to_numpy()
    every = np.array([np.repeat(range(3), row) for row in counts])
    p = counts / every.shape[1]
    q = disturbed(rng, p, 0.7)
    truth = epsilon_by_hand(every, q)

    def sample():
        return rng.permuted(every, axis=1)[:, :7], p, q

    rows = [
        {"design": name} | play(rng, rule, "answers", sample, truth, n)
        for name, rule in RULES.items()
    ]
    show(f"dices_votes: ε is {truth:.3f} by all the votes, {n} studies a row", rows)


def innocent_study(rng, design, n_items):
    """Return ratings whose numbers no answer has had a say in."""
    n_classes = rng.choice([2, 3, 5])
    n_raters = {"a careless rater does half": 3, "random repeats": 4}.get(design, 6)
    logits = 2 * rng.normal(size=(n_items, 1, n_classes)) * np.ones((n_raters, 1))
    if design not in ("random repeats", "raters drop out"):
        sharpness = np.sort(rng.lognormal(0, 0.6, n_raters))[::-1, None]
        logits = sharpness * logits + 0.6 * rng.normal(size=(n_raters, n_classes))
    y = draw(rng, softmax(logits, axis=2).reshape(-1, n_classes), 3)
    size = np.ones((n_items, n_raters), int)
    if design == "random repeats":
        size += rng.binomial(2, 0.2, size.shape)
    elif design == "unequal raters, retested unequally":
        size += rng.binomial(2, rng.random(n_raters), size.shape)
    elif design == "a careless rater does half":
        size[::2, -1] = 0
    else:
        size[:, 2:] = np.arange(n_items)[:, None] < rng.integers(
            n_items, size=n_raters - 2
        )
    cell, turn = np.nonzero(np.arange(3) < size.reshape(-1, 1))
    return {"y": y[cell, turn], "items": cell // n_raters, "raters": cell % n_raters}


def is_touched(study):
    """Tell whether True-CP is corrected or refused, within raters or between them."""
    has_retests = pd.DataFrame(study).duplicated(["items", "raters"]).any()
    for agreement in ["between_raters", "within_rater"][: 1 + has_retests]:
        call = partial(true_collision_probability, **study, agreement=agreement)
        found, asked = obeying(call, "planned")
        if asked or found != call(stopping="planned"):
            return True
    return False


def check_innocent_designs(rng, n):
    designs = [
        "random repeats",
        "raters drop out",
        "unequal raters drop out",
        "unequal raters, retested unequally",
        "a careless rater does half",
    ]
    rows = [
        {"design": design}
        | {
            f"{n_items} items": percent(
                [is_touched(innocent_study(rng, design, n_items)) for _ in range(n)]
            )
            for n_items in (20, 200, 1000)
        }
        for design in designs
    ]
    show(f"Corrected or refused although there is no rule, {n} studies each", rows)


def check_real_studies(rng, n):
    if not REAL_DATA:
        return
    questions = {
        "convabuse": ["rating"],
        "ecg_findings": ["1dAVb", "RBBB", "LBBB", "SB", "AF", "ST"],
        "feed_faces": ["rating", "valence", "arousal"],
        "hanna_stories": ["rating"],
        "hwu_consistency": ["rating"],
        "risky_choice": ["rating"],
        "vot_categorisation": ["rating"],
    }
    rows = []
    for name, columns in questions.items():
        frame, found = pd.read_csv(Path(REAL_DATA, name, "ratings.csv")), []
        parts = frame.groupby("criterion") if "criterion" in frame else [(None, frame)]
        for (_, part), column in product(parts, columns):
            is_slider = column in ("valence", "arousal")
            report = continuous_report if is_slider else reliability_report
            for raters in part.get("rater"), None:
                ids = {"items": part["item"], "raters": raters}
                made, asked = obeying(report, "planned", part[column], **ids)
                found.append((asked, made.settings["stopping_rule"] is not None))
        asked, corrected = np.sum(found, axis=0)
        rows.append(
            {
                "study": name,
                "reports": len(found),
                "refused": asked,
                "corrected": corrected,
            }
        )
    show("Real studies, each question with and without the raters' ids", rows)


def check_time(rng, n):
    """Time the search for a rule on a million ratings: the best of seven runs."""
    p = rng.dirichlet([1] * 5, 250_000)
    y, item = draw(rng, p, 4), np.arange(10**6) // 4
    long = {"y": y.ravel(), "y_proba": p[item], "items": item}
    broken = np.where(np.arange(4) < 2 + (y[:, :1] != y[:, 1:2]), y, np.nan)
    studies = {
        "equal counts, columns": {"y": y, "y_proba": p},
        "equal counts, rows": long,
        "equal counts, two raters twice": long | {"raters": np.arange(10**6) % 2},
        "a tie-breaker on as many items, corrected": {"y": broken, "y_proba": p},
    }
    rows = []
    for name, study in studies.items():
        times = {"planned": [], "auto": []}
        for stopping in [*times] * 7:
            start = time.process_time()
            epistemic_error(**study, stopping=stopping)
            times[stopping].append(time.process_time() - start)
        planned, auto = map(min, times.values())
        rows.append({"study": name, "seconds": auto, 'over "planned"': auto / planned})
    show("The time of epistemic_error", rows)


def rare_populations(rng):
    """Yield a name, the distributions, and the designs (items, ratings) to try."""
    truth, sizes = np.eye(2)[rng.integers(2, size=SIZE)], [(50, 2), (100, 2), (200, 2)]
    unsure = rng.random((SIZE, 1)) < 0.04
    yield "98% agreement: 4% toss-ups", np.where(unsure, 0.5, truth), sizes
    yield "98% agreement: 1% slips", 0.98 * truth + 0.01, sizes
    ill = rng.random(SIZE) < 0.02
    for name, yes in {
        "2% prevalence: 80% found, 0.5% false": np.where(ill, 0.8, 0.005),
        "2% prevalence: graded": rng.beta(0.02, 0.98, SIZE),
    }.items():
        yield name, np.column_stack([1 - yes, yes]), [(300, 3)]


def check_rare_events(rng, n):
    rows = []
    for name, p, designs in rare_populations(rng):
        models = {"true model": p, "fair model": disturbed(rng, p, 1.5)}
        true_cp, chance = (
            np.square(p).sum(axis=1).mean(),
            np.square(p.mean(axis=0)).sum(),
        )
        truths = {"true_cp": true_cp, "kappa": (true_cp - chance) / (1 - chance)}
        errors = {k: np.square(p - q).sum(axis=1).mean() for k, q in models.items()}
        for n_items, k in designs:
            results = []
            for _ in range(n):
                items = rng.choice(SIZE, n_items)
                y = draw(rng, p[items], k)
                report = reliability_report(y, labels=[0, 1])
                found = {m: covers(report, m, truth) for m, truth in truths.items()}
                for model, q in models.items():
                    report = cpm_report(y, q[items], labels=[0, 1])
                    found[f"ε, {model}"] = covers(report, "epsilon", errors[model])
                results.append(found)
            rows.append(
                {"population": name, "design": f"{n_items} × {k}"}
                | {
                    key: percent([found[key] for found in results])
                    for key in results[0]
                }
            )
    show(f"Coverage where disagreements are few, {n} studies a row", rows)


def check_clean_studies(rng, n):
    """Count false alarms where as many checks as possible apply, and alpha's coverage."""
    p = softmax(-np.square(np.arange(5) - rng.normal(2, 1.2, (SIZE, 1))), axis=1)
    sample = draw(rng, p, 2).T
    levels = "nominal", "ordinal", "interval"
    truth = [krippendorff.alpha(sample, level_of_measurement=level) for level in levels]
    rows = []
    for design, (n_items, retested) in {
        "100 items, no retests": (100, 0),
        "100 items, retests": (100, 0.3),
        "500 items, retests": (500, 0.1),
    }.items():
        results, n_refused = [], 0
        for _ in range(n):
            own = p[rng.choice(SIZE, n_items)]
            y = draw(rng, own, 18).reshape(n_items, 6, 3)
            rated = rng.random(y.shape) < [0.7, retested, 0.5]
            items, raters, order = np.nonzero(np.logical_and.accumulate(rated, axis=2))
            study = {
                "items": items,
                "raters": raters,
                "order": order,
                "labels": range(5),
            }
            y = y[items, raters, order]
            try:
                model = cpm_report(y, own[items], **study)
                alone = reliability_report(y, **study)
            except Refusal:
                n_refused += 1
                continue
            alpha = alone.tables["alpha"]
            covered = (alpha["low"] <= truth) & (truth <= alpha["high"])
            results.append([bool(model.warnings), bool(alone.warnings), *covered])
        columns = ["cpm_report warns", "reliability_report warns"]
        columns += [f"{level} α covered" for level in levels]
        shares = map(percent, np.transpose(results))
        row = dict(zip(columns, shares, strict=True))
        rows.append({"design": design, "refused": n_refused, **row})
    show(f"Clean, uneven studies of 6 raters and the true model, {n} a row", rows)


def check_equal_models(rng, n):
    adjusted, unadjusted = [], []
    for _ in range(n):
        p = rng.dirichlet([1, 1, 1], 200)
        models = {name: disturbed(rng, p, 0.7) for name in "abcde"}
        comparison = compare_predictions(draw(rng, p, 3), models)
        verdict = " ".join(str(comparison).split()).partition("cannot tell it from ")[2]
        adjusted.append(len(verdict.partition(".")[0].split()) < 4)
        unadjusted.append((comparison.differences()["low"] > 0).any())
    row = {
        "by the verdict": percent(adjusted),
        "by single intervals": percent(unadjusted),
    }
    show(f"Five equal models, {n} studies: one is called behind", [row])


def check_busy_raters(rng, n):
    def yes(item, rater):
        return expit(item * np.exp(0.5 * rater[..., 0]) + rater[..., 1])

    pair = yes(rng.normal(0, 1.5, (10**6, 1)), rng.normal(size=(10**6, 2, 2)))
    truth = np.mean(pair.prod(axis=1) + (1 - pair).prod(axis=1))
    work, results = np.r_[np.full(5, 0.13), np.full(495, 0.35 / 495)], []
    for _ in range(n):
        raters = np.argsort(-np.log(work) - rng.gumbel(size=(1000, 500)))[:, :3]
        p = yes(rng.normal(0, 1.5, (1000, 1)), rng.normal(size=(500, 2))[raters])
        study = {"items": np.arange(3000) // 3, "raters": raters.ravel()}
        y = rng.random(3000) < p.ravel()
        reports = [reliability_report(y, **study, cluster=c) for c in ("item", "both")]
        warned = any("of the work" in text for text in reports[0].warnings)
        results.append(
            [warned, *(covers(r, "between_rater_cp", truth) for r in reports)]
        )
    columns = "warned", 'with cluster="item"', 'with cluster="both"'
    row = dict(zip(columns, map(percent, np.transpose(results)), strict=True))
    show(f"5 of 500 raters do over half the work, {n} studies", [row])


def check_stopping(n, seed):
    checks = check_added_ratings, check_real_votes, check_innocent_designs
    for j, check in enumerate([*checks, check_real_studies, check_time]):
        check(np.random.default_rng([seed, 10 + j]), n // 10)


def check_unplanned(n, seed):
    for j, (check, share) in enumerate(
        [
            (check_rare_events, 2),
            (check_clean_studies, 2),
            (check_equal_models, 1),
            (check_busy_raters, 4),
        ],
        start=1,
    ):
        check(np.random.default_rng([seed, j]), n // share)

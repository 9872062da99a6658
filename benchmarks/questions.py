"""Several questions in one report: joint coverage, and time against separate reports.

A population is 200,000 items, whose ten questions share a trait. A study samples from it.
"""

import argparse
import time
import warnings

import numpy as np
from scipy.special import expit
from tables import show

from skcpm.exceptions import CPMWarning
from skcpm.metrics import cpm_report, judge_report, reliability_report

SIZE, N_VOTES, CORRELATION = 200_000, 3, 0.5
# The lowest and highest mean log-odds of a yes, and the number of items in a study.
DESIGNS = {
    "shares of 16% to 50%, 200 items": (-3, 0, 200),
    "shares of 2% to 10%, 800 items": (-6.5, -4, 800),
}


def population(rng, low, high, n_questions=10):
    """Return each item's probability of a yes to each question, and a model's."""

    def correlated():
        shared, own = rng.normal(size=(SIZE, 1)), rng.normal(size=(SIZE, n_questions))
        return CORRELATION**0.5 * shared + (1 - CORRELATION) ** 0.5 * own

    logit = 2.5 * correlated() + np.linspace(low, high, n_questions)
    return expit(logit), expit(logit + correlated())


def truths(p, q):
    share, says_yes = p.mean(axis=0), q > 0.5
    kappa = p.var(axis=0) / (share * (1 - share))
    agreement = np.where(says_yes, p, 1 - p).mean(axis=0)
    chance = says_yes.mean(axis=0) * (2 * share - 1) + 1 - share
    return {
        "kappa": kappa,
        "epsilon": 2 * np.square(p - q).mean(axis=0),
        "kappa_advantage": (agreement - chance) / (1 - chance) - kappa,
    }


def sample(rng, p, q, n_items):
    """Return votes, predictions and questions, with a row for each question and item."""
    items = rng.integers(0, len(p), n_items)
    y = rng.random((p[items].size, N_VOTES)) < p[items].T.reshape(-1, 1)
    return y.astype(int), q[items].T.ravel(), np.arange(p.shape[1]).repeat(n_items)


REPORTS = {
    "kappa": lambda y, q, **options: reliability_report(y, **options),
    "epsilon": cpm_report,
    "kappa_advantage": lambda y, q, **options: judge_report(
        y, {"judge": (q > 0.5).astype(int)}, **options
    ),
}


def covers(report, name, truth, y, predicted, questions):
    frame = report(y, predicted, questions=questions).to_frame()
    low, high = frame[[f"{name}_low", f"{name}_high"]].to_numpy().T
    return ((low <= truth) & (truth <= high)).all()


def coverage(rng, n_studies):
    rows = []
    for design, (low, high, n_items) in DESIGNS.items():
        p, q = population(rng, low, high)
        for name, truth in truths(p, q).items():
            n = (
                n_studies // 4 if name == "kappa_advantage" else n_studies
            )  # It is slower.
            studies = (sample(rng, p, q, n_items) for _ in range(n))
            share = np.mean([covers(REPORTS[name], name, truth, *s) for s in studies])
            rows.append(
                {"design": design, "measure": name, "studies": n, "covered": share}
            )
    show("Studies in which all ten 95% intervals cover the truth", rows)


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def speed(rng, n_items=1000, n_runs=3):
    y, q, questions = sample(rng, *population(rng, -3, 0, 50), n_items)
    parts = list(zip(np.split(y, 50), np.split(q, 50), strict=True))
    ways = {
        "one call": lambda report: report(y, q, questions=questions),
        "fifty calls": lambda report: [report(*part) for part in parts],
    }
    rows = []
    for name, report in REPORTS.items():
        runs = [[seconds(way, report) for way in ways.values()] for _ in range(n_runs)]
        one, fifty = np.min(runs, axis=0)
        rows.append(
            {
                "report of": name,
                "one call": one,
                "fifty calls": fifty,
                "ratio": one / fifty,
            }
        )
    show(
        f"CPU seconds for fifty questions of {n_items:,} items, best of {n_runs}",
        rows,
        2,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore", CPMWarning)
    rng = np.random.default_rng(args.seed)
    speed(rng)
    coverage(rng, args.studies)


if __name__ == "__main__":
    main()

"""Draw the README's figure from the FEED faces.

python benchmarks/readme_figure.py [FOLDER]
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from tables import load_faces

from skcpm import CPMClassifier, cross_val_report
from skcpm.plot import BrierSplitDisplay

IDS = {"rater_column": "rater", "item_column": "item"}
MODELS = {
    "Class shares": DummyClassifier(),
    "Logistic, rater-blind": LogisticRegression(),
    "CPMClassifier": CPMClassifier(**IDS, random_state=0),
}

if __name__ == "__main__":
    X, ratings = load_faces(Path(sys.argv[1]) if sys.argv[1:] else None)
    reports = {
        k: cross_val_report(m, X, ratings["rating"], **IDS) for k, m in MODELS.items()
    }
    figure = Figure((8, 2.7), layout="constrained")
    display = BrierSplitDisplay.from_report(reports, ax=figure.gca())
    display.ax_.set_xlabel(
        "Brier score on new faces, for 12 people's judgements of emotion"
    )
    figure.savefig(Path(__file__).parents[1] / "docs/images/brier-split.png", dpi=100)

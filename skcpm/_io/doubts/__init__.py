"""Notice a table that may not mean what it would be read as.

Every doubt is in the one list below, which runs after parsing. Where a table has two
readings, its doubt refuses, and names the option that settles each. A doubt that fires on
over 1% of clean files goes, or is mended: ``benchmarks/doubts.py`` counts them.
"""

from collections.abc import Callable

from skcpm._io.doubts import columns, questions, rows, values
from skcpm._io.doubts.reading import Reading

_WIDE = ("raters", "items")
_RATINGS = ("long", "lists", "questions", *_WIDE)
_ALL = (*_RATINGS, "counts", "multilabel")
OF_A_FILE, OF_A_QUESTION = "file", "question"

#: Each doubt, whether it is about a whole file or each question in it, and the layouts that
#: it applies to. A cause comes before its symptoms.
DOUBTS: list[tuple[Callable[[Reading], None], str, tuple[str, ...]]] = [
    (rows.no_header, OF_A_FILE, _RATINGS),
    (rows.extra_headers, OF_A_FILE, _ALL),
    (rows.totals, OF_A_FILE, _ALL),
    (rows.cross_table, OF_A_FILE, ("counts",)),
    (rows.no_rater, OF_A_FILE, ("long", "lists", "multilabel")),
    (columns.crossed_header, OF_A_FILE, _WIDE),
    (columns.unnamed, OF_A_FILE, _WIDE),
    (columns.stray, OF_A_FILE, _WIDE),
    (questions.not_questions, OF_A_FILE, ("questions",)),
    (rows.no_id, OF_A_QUESTION, _RATINGS),
    (values.lists, OF_A_QUESTION, ("long",)),
    (rows.pooled_tasks, OF_A_QUESTION, ("long", "lists")),
    (values.several_answers, OF_A_QUESTION, _RATINGS),
    (values.missing_codes, OF_A_QUESTION, _RATINGS),
    (values.two_spellings, OF_A_QUESTION, _RATINGS),
    (columns.counts, OF_A_QUESTION, _RATINGS),
    (values.not_classes, OF_A_QUESTION, _RATINGS),
    (values.slip, OF_A_QUESTION, _RATINGS),
    (questions.as_retests, OF_A_QUESTION, _ALL),
    (columns.numbered_ids, OF_A_QUESTION, ("long", *_WIDE)),
    (columns.summary, OF_A_QUESTION, ("long", "raters")),
]


def check(reading: Reading, subject: str) -> None:
    """Run every doubt that applies."""
    for doubt, about, layouts in DOUBTS:
        if about == subject and reading.layout in layouts:
            doubt(reading)

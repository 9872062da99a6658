"""Notice a table that may not mean what it would be read as.

Every doubt is in the one list below, which runs after parsing. Where a table has two
readings, its doubt refuses, and names the option that settles each. A doubt that fires on
over 1% of clean files goes, or is mended: ``benchmarks/reading.py --doubts`` counts them.
"""

from collections.abc import Callable

from skcpm._io.doubts import columns, rows, values
from skcpm._io.doubts.reading import Reading

_WIDE = ("raters", "items")
_RATINGS = ("long", "lists", *_WIDE)
_ALL = (*_RATINGS, "counts")

#: Each doubt and the layouts that it applies to. A cause comes before its symptoms.
DOUBTS: list[tuple[Callable[[Reading], None], tuple[str, ...]]] = [
    (rows.no_header, _RATINGS),
    (rows.extra_headers, _ALL),
    (rows.totals, _ALL),
    (rows.cross_table, ("counts",)),
    (columns.crossed_header, _WIDE),
    (columns.unnamed, _WIDE),
    (columns.stray, _WIDE),
    (rows.no_id, _RATINGS),
    (values.lists, ("long",)),
    (rows.no_rater, ("long", "lists")),
    (rows.pooled_tasks, ("long", "lists")),
    (values.several_answers, _RATINGS),
    (values.missing_codes, _RATINGS),
    (values.two_spellings, _RATINGS),
    (columns.counts, _RATINGS),
    (values.not_classes, _RATINGS),
    (values.slip, _RATINGS),
    (columns.numbered_ids, ("long", *_WIDE)),
    (columns.summary, ("long", "raters")),
]


def check(reading: Reading) -> None:
    """Run every doubt that applies."""
    for doubt, layouts in DOUBTS:
        if reading.layout in layouts:
            doubt(reading)

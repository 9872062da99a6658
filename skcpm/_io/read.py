"""Read a file of ratings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from skcpm._checks import check_option
from skcpm._data.id_names import usual_names
from skcpm._data.order import ordered_categories
from skcpm._data.spelling import as_classes
from skcpm._io import doubts
from skcpm._io.classes import Scale, bin_edges
from skcpm._io.files import Source, about, read_table
from skcpm._io.formats.labelled import use_codes
from skcpm._io.ids import select_rows
from skcpm._io.joins.match import Origin
from skcpm._io.layouts.layouts import LAYOUTS, Layouts
from skcpm._io.layouts.questions import (
    Sheet,
    layout_of_pattern,
    split_questions,
    with_own_labels,
)
from skcpm._io.layouts.roles import compile_pattern, describe_roles, find_roles
from skcpm._io.questions import read_questions
from skcpm._io.ratings import RatingTable
from skcpm._io.table import Format, as_list
from skcpm._io.withdrawn import leave_out_withdrawn, set_tool_columns_aside
from skcpm._messages import refusal


def read_ratings(
    source: Source,
    *,
    rater: str | Literal[False] | None = None,
    item: str | Sequence[str] | None = None,
    rating: str | Sequence[str] | None = None,
    group: str | None = None,
    order: str | None = None,
    layout: str = "long",
    pattern: str | None = None,
    ignore: str | Sequence[str] | None = None,
    where: Mapping[str, Any] | None = None,
    labels: Sequence[Any] | Mapping[Any, Sequence[Any]] | None = None,
    missing: Collection[Any] | None = None,
    bins: int | Sequence[float] | None = None,
    bin_range: tuple[float, float] | None = None,
    match_ids: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | Sequence[str] | None = None,
    header_row: int | Sequence[int] | None = None,
    skip_rows: Collection[int] | None = None,
    number_columns: bool = False,
    continuous: bool = False,
    question: str | Sequence[str] | None = None,
) -> RatingTable:
    """Read ratings from CSV, JSON, xlsx, Parquet, SPSS or Stata files, as exported.

    Separators, decimal commas, encodings, spaces, the case of headers, empty rows and a
    title above the header change nothing. Where a file could mean two things, the error
    names the place and the option that settles it. Every row that is left out is named
    in the result's `notes` or `warnings`, as are answers that a tool marks as withdrawn.
    The limit is 512 MiB and 100 million fields.

    Parameters
    ----------
    source : path, list of paths or DataFrame
        Files, whose format is told from their content, folders or patterns such as
        ``"data/*.csv"``; or a table in memory. Several are joined by column name, and
        gain the column ``file``. A nested field is a column such as ``data.text``.
    rater : str or False, default=None
        The column of raters: by default ``rater`` or ``rater_id``, if there is one. With
        False, or with no such column, all the ratings of an item are repeats.
    item : str or list of str, default=None
        The column of items, or several that identify one together: by default ``item``
        or ``item_id``.
        Without it, each row that holds several ratings is an item.
    rating : str or list of str, default=None
        The columns of ratings, in whose names ``*`` stands for any text. By default
        ``rating``, or in the layouts "raters" and "items" all the other columns.
    group, order : str, default=None
        The column of a unit that holds several items (a patient), and the column that
        says when a rating was given (a session, a trial or a date).
    layout : {"long", "raters", "items", "counts", "lists", "questions", "multilabel", \
"crosstab"}, default="long"
        What each `rating` column holds: one rating or repeat, one rater's ratings, the
        ratings of one item, the votes for one class, or a list of votes. Numbered
        columns such as ``label1``, ``label2`` beside ``text1``, ``text2`` are lists too.
        With "questions" a column holds the answers to one question, and with "multilabel"
        any number of labels, each of which becomes a question with the classes 0 and 1.
        A cross table counts items by one rater's class, in `item`, and another's.
    pattern : str, default=None
        In the layouts "raters" and "items", how a column's name holds its ids, such as
        ``"{item}_t{order}"``. Only the columns that fit it are read. It may also
        hold ``{question}``.
    ignore : str or list of str, default=None
        Columns that hold no ratings, though the layout or a ``*`` would take them in.
    where : dict, default=None
        Keep the rows in which each named column has this value, or one of these values.
    labels : list, default=None
        Every class, from lowest to highest if they have an order. A rating that differs
        from one only in case or spacing is that class; any other is refused. A dict gives
        each question its own.
    missing : list, default=None
        Every value, besides an empty field, that means no answer. By default ``NA`` and
        its like do among numbers, and are an error among words.
    bins : int or list of float, default=None
        Cut continuous ratings into classes 1, 2, ...: so many equal bins over
        `bin_range`, or at these edges. A rating on an edge goes to the bin above it.
    bin_range : (float, float), default=None
        The ends of the scale, for a number of `bins`.
    match_ids : {"exact", "loose"}, default=None
        Whether ids that differ only in case or leading zeros are different or the same.
        By default such ids are refused.
    sep, decimal, encoding : str, default=None
        The separator, decimal sign and encoding of a text file, where they are in doubt.
    sheet : str or list of str, default=None
        The sheets of a workbook, with ``*`` for any text: by default the only one that
        has the columns. Several are joined, and gain the column ``sheet``.
    header_row : int or list of int, default=None
        The row of the column names, counted from 1 as a spreadsheet does. Several are
        joined by a space. With 0 there is none, and the columns are "1", "2", ...
    skip_rows : list of int, default=None
        Rows below the header that are not data. An empty list says that all are.
    number_columns : bool, default=False
        Whether to tell columns of one name apart, as ``name #1``, ``name #2``, ...
    continuous : bool, default=False
        Keep the ratings as numbers, for :func:`~skcpm.metrics.continuous_report`.
    question : str or list of str, default=None
        The column that says which question a row answers. Each question is read on its own
        scale, and a report on the result is a :class:`~skcpm.metrics.QuestionsReport`.

    Returns
    -------
    RatingTable
        Pass it to a metric or a report as ``**ratings``, or call its `to_frame`.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcpm.datasets import read_ratings
    >>> from skcpm.metrics import true_collision_probability
    >>> table = pd.DataFrame({"Item": ["a", "b"], "Day 1": [3, 1], "Day 2": ["3.0", "2"]})
    >>> ratings = read_ratings(table, rating="day *")
    >>> ratings
    <RatingTable: 4 ratings, 2 items; classes 1, 2, 3>
    >>> true_collision_probability(**ratings)
    0.5
    """
    check_option("layout", layout, LAYOUTS)
    check_option("match_ids", match_ids, [None, "exact", "loose"])
    own_labels, labels = (labels, None) if isinstance(labels, Mapping) else ({}, labels)
    labels, missing = (None if v is None else as_list(v) for v in (labels, missing))
    scale = Scale(labels, missing, bin_edges(bins, bin_range), continuous)
    if (scale.edges is not None) + (
        labels is not None or bool(own_labels)
    ) + continuous > 1:
        raise refusal("", "Give only one of {labels}, {bins} and {continuous=True}.")
    format = Format(sep, decimal, encoding, sheet, header_row, skip_rows)
    format = replace(format, number_columns=number_columns)
    layout = layout_of_pattern(layout, pattern)
    in_names, where = compile_pattern(layout, pattern), dict(where or {})
    names: dict[str, Any] = {"rater": rater, "item": item, "rating": rating}
    names |= {"group": group, "order": order, "ignore": ignore, "where": list(where)}
    wanted = [n for k in ("rater", "item") for n in as_list(names[k] or usual_names(k))]
    wanted += as_list(rating or "rating")
    wanted += filter(None, [group, order, *where, *as_list(question)])
    # Only in a wide table can columns that are mostly empty be read without being made.
    is_wide = layout in ("raters", "items") and "{question}" not in (pattern or "")
    may_fold = is_wide or (layout == "long" and "*" not in str(rating))
    with about(source):
        table = read_table(
            source, wanted, format, as_list(ignore) if may_fold else None
        )
        set_tool_columns_aside(table)
        asking = [table.column(name, "question") for name in as_list(question)]
        names["ignore"] = [*as_list(ignore), *table.named(asking)]
        roles = find_roles(table, names, layout, in_names)
        select_rows(table, where)
        options = names | {"pattern": pattern}
        leave_out_withdrawn(table, roles, as_list(rating), labels or [])
        doubts.check(
            doubts.Reading(table, roles, scale, layout, options), doubts.OF_A_FILE
        )
        describe_roles(table, roles, layout, pattern)
        whole = Sheet(table, roles, layout, in_names, scale)
        sheets = split_questions(whole, asking, match_ids)
        if own_labels:
            sheets = with_own_labels(sheets, own_labels)
        read = partial(_read_sheet, source, where, match_ids, options)
        return read_questions(read, whole, sheets, asking) if sheets else read(whole)


def _read_sheet(
    source: Source, where: dict, match_ids: str | None, options: dict, sheet: Sheet
) -> RatingTable:
    """Read the ratings of one question."""
    table, roles, layout, scale = sheet.table, sheet.roles, sheet.layout, sheet.scale
    use_codes(table, roles.rating, scale.labels)
    reader = Layouts(table, roles, scale, match_ids, sheet.pattern)
    continuous = scale.continuous
    layout = reader.unfold(layout, bool(options["rating"] or options["pattern"]))
    if layout == "lists":  # Each vote may have a marker of its own.
        leave_out_withdrawn(table, roles, [], [])
    doubts.check(
        doubts.Reading(table, roles, scale, layout, options), doubts.OF_A_QUESTION
    )
    y, classes, rows, ids = reader.read(layout)
    points = pd.Index(as_classes(ordered_categories(table.frame[roles.rating]) or []))
    is_scale = {*classes} <= {*points} and points.is_unique
    if is_scale and not (scale.declared or continuous):
        scale = replace(scale, dtype=pd.CategoricalDtype(points, ordered=True))
    return RatingTable(
        y=y.astype(float) if continuous else y,
        labels=[] if continuous else classes,
        from_counts=layout == "counts",
        notes=tuple(table.notes),
        warnings=tuple(table.warnings),
        _scale=scale,
        _origin=Origin(source, table, rows, ids, roles, where, match_ids),
    )

"""Lay a document out for a console. Our own words stay ASCII, to print on any."""

import textwrap
from collections.abc import Iterable, Iterator

from skcpm._reports.render.columns import TextColumn, split_columns
from skcpm._reports.render.document import (
    Block,
    Bullets,
    Document,
    Paragraph,
    Section,
    Table,
)

_WIDTH, _WIDTH_OF_TABLES = 88, 100
_ROWS_OF_A_LONG_TABLE = 10
_ASCII = str.maketrans({"ε": "Epsilon", "α": "alpha", "²": "2", "−": "-", "∞": "inf"})


def as_text(document: Document) -> str:
    """Return all but the details."""
    warnings = [Section("Warnings", [Bullets(document.warnings)])]
    before, after = document.around_warnings()
    sections = [*before, *(warnings if document.warnings else []), *after]
    return f"{document.title}\n{_fill(document.summary, '')}\n\n{_sections(sections)}"


def details_as_text(document: Document) -> str:
    """Return the details alone."""
    return _sections(document.details)


def _sections(sections: Iterable[Section]) -> str:
    texts = []
    for heading, blocks in sections:
        indent = "  " if heading else ""
        parts = [part for block in blocks for part in _parts(block, indent)]
        if parts:
            texts.append(f"{heading.translate(_ASCII)}\n".lstrip() + "\n\n".join(parts))
    return "\n\n".join(texts)


def _parts(block: Block, indent: str) -> Iterator[str]:
    if isinstance(block, Paragraph):
        yield _fill(block.text, indent)
    elif isinstance(block, Bullets):
        yield "\n".join(_fill(line, "  - ") for line in block.lines)
    elif isinstance(block, Table):
        table, note = block.cut(_ROWS_OF_A_LONG_TABLE)
        columns = [_in_ascii(column) for column in table.columns()]
        for part in split_columns(
            columns, lambda part: len(_lines(part)[0]) <= _WIDTH_OF_TABLES
        ):
            yield "\n".join(line.rstrip() for line in _lines(part))
        if note:
            yield _fill(note, "  ")


def _in_ascii(column: TextColumn) -> TextColumn:
    values = column.values
    if column.holds_numbers or column.title in ("Measure", "Score"):
        values = [value.translate(_ASCII) for value in values]
    return column._replace(title=column.title.translate(_ASCII), values=values)


def _lines(columns: list[TextColumn]) -> list[str]:
    padded = []
    for title, values, _ in columns:
        width = max(map(len, [title, *values]))
        padded.append([text.ljust(width) for text in (title, *values)])
    return ["  " + "  ".join(row) for row in zip(*padded, strict=True)]


def _fill(text: str, first: str) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, first, " " * len(first))
    wrapper.break_on_hyphens = wrapper.break_long_words = False
    return wrapper.fill(text)

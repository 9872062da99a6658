"""Write a document's tables as Markdown, in which users' text stays text."""

import re

from skcpm._reports.render.columns import one_line
from skcpm._reports.render.document import Document, Table

_MARKUP = re.compile(r"[\\`*_{}\[\]<>|&~$#!^@]|:(?! )|(?<=www)\.")


def as_markdown(document: Document) -> str:
    """Return each table under its caption, followed by the warnings."""
    warnings = (f"**Warning:** {_escape(warning)}" for warning in document.warnings)
    return "\n\n".join([*map(_table, document.tables()), *warnings]) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _table(table: Table) -> str:
    padded = []
    for title, values, holds_numbers in table.columns():
        texts = [_escape(title), *(values if holds_numbers else map(_escape, values))]
        width = max(3, *map(len, texts))
        texts.insert(1, "-" * (width - 1) + (":" if holds_numbers else "-"))
        align = str.rjust if holds_numbers else str.ljust
        padded.append([align(text, width) for text in texts])
    rows = (f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))
    return "\n".join([_escape(table.caption), "", *rows])

"""What a report says, apart from how any format shows it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from skcpm._analysis.results import StoredTable
from skcpm._reports.render.columns import TextColumn, text_columns


class Paragraph(NamedTuple):
    """Running text. On a page, the `style` "verdict" stands out and "quiet" does not."""

    text: str
    style: str = ""


class Bullets(NamedTuple):
    """A list of sentences."""

    lines: Sequence[str]


class Table(NamedTuple):
    """Columns of values. `source` names the one of a report's tables that has them all."""

    values: StoredTable
    source: str = ""
    caption: str = ""
    digits: int | None = None  # By default, as many as each number needs.

    def columns(self, most_rows: int | None = None) -> list[TextColumn]:
        """Return the first rows as text."""
        head = {name: values[:most_rows] for name, values in self.values.items()}
        return text_columns(head, self.digits)

    def cut_note(self, most_rows: int) -> str:
        """Say how many rows are left out, if any, and where they are."""
        n_rows = max(map(len, self.values.values()), default=0)
        if n_rows <= most_rows:
            return ""
        whole = (
            f'report.tables["{self.source}"]' if self.source else "report.to_frame()"
        )
        return (
            f"The first {most_rows} of {n_rows:,} rows are shown. All are in the report's "
            f"JSON, and in {whole}."
        )


class Panel(NamedTuple):
    """A figure. `draw` takes ``ax=``; the height is in rows of text."""

    draw: Callable[..., object]
    caption: str
    n_rows: int = 12


Block: TypeAlias = Paragraph | Bullets | Table | Panel


class Section(NamedTuple):
    """Blocks under a heading, which may be empty."""

    heading: str
    blocks: Sequence[Block]


class Document(NamedTuple):
    """Warnings come before the `sections`, since they may undo the verdict."""

    title: str = ""
    summary: str = ""
    warnings: Sequence[str] = ()
    sections: Sequence[Section] = ()
    details: Sequence[Section] = ()  # A page folds these, and `print` leaves them out.

    def tables(self) -> Iterator[Table]:
        """Yield the tables of the sections."""
        for section in self.sections:
            yield from (block for block in section.blocks if isinstance(block, Table))

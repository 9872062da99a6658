"""What a report says, apart from how any format shows it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from skcpm._analysis.results import StoredTable
from skcpm._reports.render.columns import TextColumn, text_columns

MOST_ROWS = 40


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
    ranked_by: str = ""  # If rows are left out, those at both its ends stay.
    most_rows: int = MOST_ROWS  # A longer table is cut.
    may_stack: bool = False  # Whether a page puts intervals under estimates, to fit it.

    def columns(self) -> list[TextColumn]:
        """Return the values as text."""
        return text_columns(self.values, self.digits)

    def cut(self, n_shown: int) -> tuple["Table", str]:
        """Return `n_shown` rows of a long table, and a note on where the others are."""
        n_rows = max(map(len, self.values.values()), default=0)
        if n_rows <= self.most_rows:
            return self, ""
        rows, which = list(range(n_shown)), f"The first {n_shown}"
        key = self.values.get(self.ranked_by, [])
        known = [row for row, value in enumerate(key) if value is not None]
        if len(known) > n_shown:
            known.sort(key=lambda row: -float(key[row]))
            half = n_shown // 2
            rows = known[:half] + known[-half:]
            which = f"By {self.ranked_by}, the {half} highest and the {half} lowest"
        values = {name: [own[row] for row in rows] for name, own in self.values.items()}
        return self._replace(values=values), (
            f"{which} of {n_rows:,} rows are shown. All are in the report's JSON, and in "
            f'report.tables["{self.source}"].'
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
    verdict_first: bool = False  # Whether it says that the ratings settle nothing.

    def around_warnings(self) -> tuple[list[Section], list[Section]]:
        """Return the sections that stand before the warnings, and those after."""
        if not self.verdict_first:
            return [], [*self.sections]
        (_, (verdict, *blocks)), *others = self.sections
        return [Section("", [verdict])], [Section("", blocks), *others]

    def tables(self) -> Iterator[Table]:
        """Yield the tables of the sections."""
        for section in self.sections:
            yield from (block for block in section.blocks if isinstance(block, Table))

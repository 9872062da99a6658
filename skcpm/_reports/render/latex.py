"""Write a document's tables as LaTeX, in which users' text stays text."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, product, repeat

from skcpm._reports.render.columns import TextColumn, one_line, split_columns
from skcpm._reports.render.document import Document, Table

_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    # After \\, a bracket or a star would be an argument. Braces also prevent ligatures.
    | {c: f"{{{c}}}" for c in "[]*'"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "ε": r"$\varepsilon$",
        "α": r"$\alpha$",
        "²": r"$^2$",
    }
)
_LATEX_NUMBERS = str.maketrans({"−": "$-$", "∞": r"$\infty$"})
# What fits on a page of LaTeX's article class, in points and in lines.
_PAGE_WIDTH, _PAGE_HEIGHT = 345, 40
_LINE_OF_NOTES = 80  # Characters.
_WIDEST_TEXT = 140  # Points. A wider column of text is wrapped.


def as_latex(document: Document) -> str:
    """Return the tables, with the warnings after the first."""
    first, *others = document.tables()
    return "".join([_table(first, document.warnings), *map(_table, others)])


def _table(table: Table, warnings: Sequence[str] = ()) -> str:
    """Return a table that needs no package.

    If it is too wide for the page, each interval goes under its estimate. What still
    does not fit is continued below, or on the next page.
    """
    columns = table.columns()
    stacked = _width(columns, stacked=False) > _PAGE_WIDTH
    parts = [
        (_tabular(block, stacked), _height(block, stacked), 3)
        for block in _blocks(columns, stacked)
    ]
    parts += [(_warning(t), math.ceil(len(t) / _LINE_OF_NOTES), 1) for t in warnings]
    pages: list[list[str]] = [[]]
    height = 0
    for text, n_lines, n_lines_around in parts:
        if pages[-1] and height + n_lines > _PAGE_HEIGHT:
            pages.append([])
            height = 0
        pages[-1].append(text)
        height += n_lines + n_lines_around
    continued = r"\addtocounter{table}{-1}\caption[]{Continued.}"
    captions = chain([rf"\caption{{{_escape(table.caption)}}}"], repeat(continued))
    return "\\clearpage\n".join(map(_float, captions, pages))


def _warning(text: str) -> str:
    return rf"{{\raggedright\footnotesize\textbf{{Warning:}} {_escape(text)}\par}}"


def _escape(text: str) -> str:
    # Two hyphens would join into a dash, and two commas into a quotation mark.
    return re.sub(r"([-,])(?=\1)", r"\1{}", one_line(text).translate(_LATEX))


def _width(columns: list[TextColumn], stacked: bool) -> float:
    """Estimate the width in points, from the mean width of a character."""
    total = 6.0 * (len(columns) - 1)
    for column in columns:
        if not column.holds_numbers:
            total += min(_text_width(column), _WIDEST_TEXT)
            continue
        texts = [v[max(v.find("["), 0) :] if stacked else v for v in column.values]
        longest = max((len(t) + t.count("−") for t in texts), default=0)
        total += max(4.7 * len(column.title), (3.25 if stacked else 4) * longest)
    return total


def _text_width(column: TextColumn) -> float:
    return 5.0 * max(map(len, [column.title, *column.values]))


def _height(columns: list[TextColumn], stacked: bool) -> int:
    """Estimate the number of lines of the rows."""
    wrapped = (_text_width(c) / _WIDEST_TEXT for c in columns if not c.holds_numbers)
    return len(columns[0].values) * (math.ceil(max(wrapped, default=1)) + stacked)


def _blocks(columns: list[TextColumn], stacked: bool) -> Iterator[list[TextColumn]]:
    """Split a table into parts that fit a page. Each part repeats the rows' names."""
    blocks = split_columns(columns, lambda part: _width(part, stacked) <= _PAGE_WIDTH)
    n_rows = len(columns[0].values) or 1
    step = max(1, _PAGE_HEIGHT * n_rows // (_height(columns, stacked) or 1))
    for block, start in product(blocks, range(0, n_rows, step)):
        yield [c._replace(values=c.values[start : start + step]) for c in block]


def _tabular(columns: list[TextColumn], stacked: bool) -> str:
    def kind(column: TextColumn) -> str:
        if column.holds_numbers:
            return "c" if stacked else "r"
        return f"p{{{_WIDEST_TEXT}pt}}" if _text_width(column) > _WIDEST_TEXT else "l"

    rows = [[_escape(column.title) for column in columns]]
    for k in range(len(columns[0].values)):
        cells = [_cell(c.values[k], c.holds_numbers, stacked) for c in columns]
        rows += filter(any, map(list, zip(*cells, strict=True)))
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{@{{}}{''.join(map(kind, columns))}@{{}}}}"
    lines = [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}"])


def _cell(text: str, is_number: bool, stacked: bool) -> tuple[str, str]:
    """Return what goes in a row's first line, and what goes in its second."""
    if not is_number:
        return _escape(text), ""
    value, bracket, ends = text.translate(_LATEX_NUMBERS).partition("[")
    if stacked and bracket:
        return value.strip(), rf"{{\scriptsize[{ends}}}"
    return value + bracket + ends, ""


def _float(caption: str, tabulars: list[str]) -> str:
    style = r"\smallskip\small\setlength{\tabcolsep}{3pt}"
    body = "\n".join([caption, style, "\n\\par\\medskip\n".join(tabulars)])
    lines = [r"\begin{table}[htbp]\centering", *_fallbacks(body), body, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _fallbacks(body: str) -> Iterator[str]:
    """Yield local definitions, with which the table compiles in any document."""
    rules = ("toprule", "midrule", "bottomrule")  # Those of booktabs, if it is loaded.
    yield "".join(rf"\providecommand\{rule}{{\hline}}" for rule in rules)
    if letters := sorted({c for c in body if not c.isascii()}):
        yield "% pdfLaTeX prints a letter that it lacks as its code, like [U+5C71]."
        yield "% To print the letter, use LuaLaTeX or XeLaTeX with a font that has it."
        yield r"\ifdefined\Umathcode\else\fontencoding{T1}\selectfont"
        for letter in letters:
            command = rf"\csname u8:\detokenize{{{letter}}}\endcsname"
            yield rf"\expandafter\providecommand{command}{{[U+{ord(letter):04X}]}}"
        yield r"\fi"

"""A document as HTML: as a page of its own, or inside a notebook."""

import re
from collections.abc import Callable, Iterable, Iterator
from html import escape
from importlib.util import find_spec

from skcpm._reports.render.document import (
    MOST_ROWS,
    Block,
    Bullets,
    Document,
    Panel,
    Paragraph,
    Table,
)
from skcpm._reports.render.svg import image_source

_WIDE, _NARROW = 7.5, 3.7  # Inches, for a desktop and for a phone.
_WIDEST_TABLE = 88  # Characters.

# Every rule names the class, so that a notebook keeps its own style elsewhere.
_STYLE = """<style>
.skcpm { max-width: 46rem; overflow-wrap: anywhere }
.skcpm h1 { font-size: 1.5em; line-height: 1.25; margin: 0 }
.skcpm h2 { font-size: 1.15em; margin: 1.6em 0 .4em }
.skcpm .verdict { font-size: 1.15em }
.skcpm .quiet, .skcpm figcaption { font-size: .9em; opacity: .75 }
.skcpm ul { padding-left: 1.2em }
.skcpm li { margin: .3em 0 }
.skcpm .warnings { color: #1b1b1b; background: #fff4e0; border-left: 4px solid #d55e00;
  padding: .1em 1em; margin: 1em 0 }
.skcpm .warnings h2 { font-size: 1em; margin-top: .8em }
.skcpm figure { margin: 1.2em 0 }
.skcpm img { max-width: 100% }
.skcpm details { border-top: 1px solid #8885; padding: .45em 0 }
.skcpm summary { cursor: pointer; display: list-item }
.skcpm .table { overflow-x: auto; margin: .5em 0 }
.skcpm table { border-collapse: collapse; font-variant-numeric: tabular-nums;
  font-size: .9em; white-space: nowrap }
.skcpm th, .skcpm td { padding: .15em .6em; border-bottom: 1px solid #8883;
  text-align: left }
.skcpm .number { text-align: right }
</style>"""
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white;
  max-width: 46rem; margin: 2rem auto; padding: 0 1rem }}
</style>
{style}
</head>
<body>
<main class="skcpm">
{body}
</main>
</body>
</html>
"""
Picture = Callable[[Panel], str]


def as_page(document: Document) -> str:
    """Return a page that needs no other file and no network."""
    body = "\n".join(_body(document, _responsive_picture))
    return _PAGE.format(title=escape(document.title), style=_STYLE, body=body)


def as_fragment(document: Document) -> str:
    """Return the page for a notebook, with figures if matplotlib is installed."""
    picture = _picture if find_spec("matplotlib") else lambda panel: ""
    body = "\n".join(_body(document, picture))
    # The classes keep a notebook from reading the dollar signs in a label as maths.
    return f'{_STYLE}<div class="skcpm tex2jax_ignore mathjax_ignore">{body}</div>'


def _body(document: Document, picture: Picture) -> Iterator[str]:
    def shown(blocks: Iterable[Block]) -> str:
        return "".join(_block(block, picture) for block in blocks)

    yield f"<h1>{escape(document.title)}</h1>{_paragraph(document.summary, 'quiet')}"
    before, after = document.around_warnings()
    yield from (shown(section.blocks) for section in before)
    if document.warnings:
        yield f'<div class="warnings"><h2>Warnings</h2>{_list(document.warnings)}</div>'
    for heading, blocks in after:
        if content := shown(blocks):
            yield f"<h2>{escape(heading)}</h2>{content}" if heading else content
    yield "<h2>Details</h2>"
    for heading, blocks in document.details:
        if content := shown(blocks):
            yield f"<details><summary>{escape(heading)}</summary>{content}</details>"


def _block(block: Block, picture: Picture) -> str:
    if isinstance(block, Paragraph):
        return _paragraph(*block)
    if isinstance(block, Bullets):
        return _list(block.lines)
    if isinstance(block, Table):
        return _table(block)
    return _figure(picture(block), block.caption)


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def _list(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"


def _picture(panel: Panel) -> str:
    return f'<img alt="{escape(panel.caption)}" src="{image_source(panel, _WIDE)}">'


def _responsive_picture(panel: Panel) -> str:
    """Add a narrow drawing, since the text of a shrunken wide one is too small to read."""
    narrow = (
        f'<source media="(max-width: 34rem)" srcset="{image_source(panel, _NARROW)}">'
    )
    return f"<picture>{narrow}{_picture(panel)}</picture>"


def _figure(picture: str, caption: str) -> str:
    figure = f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"
    return figure if picture else ""


def _table(table: Table) -> str:
    table, note = table.cut(MOST_ROWS)
    cells, columns = [], table.columns()
    width = sum(2 + max(map(len, [c.title, *c.values])) for c in columns)
    is_stacked = table.may_stack and width > _WIDEST_TABLE
    for title, values, holds_numbers in columns:
        style = ' class="number"' if holds_numbers else ""
        texts = [escape(value) for value in values]
        if is_stacked and holds_numbers:
            texts = [re.sub(r" (\[.*)", r"<br><small>\1</small>", t) for t in texts]
        body = (f"<td{style}>{text}</td>" for text in texts)
        cells.append([f"<th{style}>{escape(title)}</th>", *body])
    rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    above = _paragraph(note, "quiet") if note else ""
    return f'{above}<div class="table"><table>{rows}</table></div>'

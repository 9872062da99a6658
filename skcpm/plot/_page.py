"""Save a report as a page."""

from skcpm._export import PathLike, text_bytes, write_whole
from skcpm._reports.base import Report
from skcpm._reports.render.html import as_page


def save_html(report: Report, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a report as one page, which needs no other file and no network.

    Any warnings come first, then the verdict with its figure, and what to do next.
    The details are folded, and a table shows at most its first 40 rows.

    Parameters
    ----------
    report : report of any kind
        What to show.
    path : str or path
        The file to write, whole or not at all.
    overwrite : bool, default=False
        Whether to replace any file. By default one is replaced only if it is empty, or
        shows by its checksum that skcpm wrote it and that it is unedited.
    """
    if not isinstance(report, Report):
        raise TypeError(f"save_html cannot show a {type(report).__name__}.")
    page = as_page(report._document(with_figures=True))
    write_whole(path, text_bytes(page, ".html"), overwrite=overwrite)

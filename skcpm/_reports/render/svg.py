"""Draw a figure of a page as an image that needs no other file."""

import warnings
from base64 import b64encode
from io import BytesIO
from typing import Any

from skcpm._checks import import_extra
from skcpm._reports.figures.marks import is_narrow
from skcpm._reports.render.document import Panel

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "skcpm",  # The same report gives the same file.
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def image_source(panel: Panel, width: float) -> str:
    """Return the figure as a ``data:`` address, laid out for a `width` in inches."""
    style = import_extra("matplotlib.style", extra="plot", purpose="An HTML report")
    from matplotlib.figure import Figure  # Not pyplot, which would open a window.
    from matplotlib.ticker import AutoLocator

    svg = BytesIO()
    # The user's own style could ask for LaTeX, or for white text.
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does")
        figure = Figure((width, 1 + 0.2 * panel.n_rows), layout="constrained")
        panel.draw(ax=(ax := figure.gca()))
        if is_narrow(ax) and isinstance(ax.xaxis.get_major_locator(), AutoLocator):
            # Labels like 0.025 are wider than matplotlib allows for.
            figure.draw_without_rendering()  # The layout sets the axis's length.
            ax.locator_params("x", nbins=max(2, ax.xaxis.get_tick_space() * 2 // 3))
        figure.savefig(svg, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"

"""How every figure looks, and how it is saved."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
GREY = "#8A8F98"
DPI = 150

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a "$" in a name or a caption is a dollar sign
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.edgecolor": "#555555",
    "grid.color": "#E4E6EA",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "figure.titlesize": 10.5,
    "figure.titleweight": "bold",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "legenda",
}
_UNDATED: dict[str, dict[str, str | None]] = {
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None},
}


@contextmanager
def drawing(size: tuple[float, float], title: str, label: str, *paths: Path) -> Iterator[Figure]:
    """A figure of this size in inches, saved to each path when the block ends."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # the user's matplotlibrc must not change a DVC output
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # an emoji is drawn as a box
        figure = Figure(figsize=size, dpi=DPI, layout="constrained")
        lines = [
            textwrap.fill(text, int(size[0] * 10.5)) for text in (title, label and f"({label})")
        ]
        figure.suptitle("\n".join(filter(None, lines)))
        yield figure
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path, metadata=_UNDATED.get(path.suffix.lower()))
            figure.set_layout_engine("none")  # laying out is half the work: do it once

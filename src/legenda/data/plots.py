"""Plots of caption lengths and of each source's typical words."""

from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from legenda.data.contrast import Contrast

STYLE: dict[Any, bool] = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@rc_context(STYLE)
def plot_lengths(lengths: Mapping[str, Mapping[int, int]], label: str, stem: Path) -> None:
    figure = Figure((6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    steps, names = [], []
    for source, captions in lengths.items():
        counts = np.bincount(list(captions), weights=list(captions.values()))
        share = 100 * counts / counts.sum()
        steps.append(axes.stairs(share, np.arange(len(share) + 1) - 0.5, linewidth=1.8))
        names.append(f"{source} (mean {share @ np.arange(len(share)) / 100:.1f})")
    axes.set(title="Caption length", xlabel="Words in a caption", ylabel="Share of captions (%)")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(steps, names, frameon=False)
    _save(figure, label, stem)


@rc_context(STYLE)
def plot_typical_words(words: Mapping[str, Contrast], label: str, stem: Path) -> None:
    figure = Figure((3.4 * len(words), 4.8), layout="constrained")
    panels = figure.subplots(1, len(words), sharex=True)
    for n, (axes, (source, contrast)) in enumerate(zip(panels, words.items(), strict=True)):
        rows = range(len(contrast.typical))
        axes.barh(rows, list(contrast.typical.values()), color=f"C{n}")
        axes.set_yticks(rows, [word[:24] for word in contrast.typical])
        axes.set(title=f"Most typical of {source}", xlabel="Log odds ratio (z-score)")
        axes.invert_yaxis()
    _save(figure, label, stem)


def _save(figure: Figure, label: str, stem: Path) -> None:
    if label:
        figure.suptitle(fill(label, 90), fontsize="small", color="dimgray")
    figure.savefig(stem.with_suffix(".png"), dpi=150)
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})

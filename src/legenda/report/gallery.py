"""Where plots are saved, and what several of them share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from math import ceil
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from legenda.report.style import COLOURS, drawing

WIDTH = 9.0


@dataclass
class Gallery:
    """The folder that plots are saved to, and the caption of each one that was drawn."""

    folder: Path
    label: str
    captions: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def plot(self, name: str, height: float, title: str, caption: str) -> Iterator[Figure]:
        paths = [self.folder / f"{name}.{kind}" for kind in ("png", "pdf")]
        with drawing((WIDTH, height), title, self.label, *paths) as figure:
            yield figure
        self.captions[name] = caption


def panels(figure: Figure, count: int, columns: int = 2) -> list[Axes]:
    grid = figure.add_gridspec(ceil(count / columns), min(count, columns), wspace=0.06, hspace=0.08)
    return [figure.add_subplot(grid[n]) for n in range(count)]


def short(name: str) -> str:
    return name if len(name) <= 32 else f"{name[:15]}…{name[-16:]}"


def names_down(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [short(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def colours_for(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), cycle(COLOURS)))

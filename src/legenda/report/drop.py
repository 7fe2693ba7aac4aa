"""The drop: what a system loses on one source's references by being trained on another source."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from legenda.report.rows import Row, metrics_of, sources_of


@dataclass(frozen=True)
class Drop:
    cross: Row
    same: Row  # the same system on the same references, trained on their source
    points: dict[str, float]  # metric -> cross minus same

    @property
    def mean(self) -> float:
        return fmean(self.points.values())

    @property
    def std(self) -> float | None:
        return spread(list(self.points.values()))


def spread(points: Sequence[float]) -> float | None:
    return stdev(points) if len(points) > 1 else None


def find_drops(rows: Sequence[Row]) -> list[Drop]:
    """Every drop, over the metrics that all of them have, so that their means compare."""
    same = {(row.system, row.tested_on): row for row in rows if row.trained_on == row.tested_on}
    pairs = [
        (row, home)
        for source in sources_of(rows)
        for row in rows
        if row.tested_on == source != row.trained_on and row.has_one_source
        if (home := same.get((row.system, source))) and row.scores and home.scores
    ]
    used = [row for pair in pairs for row in pair]
    metrics = [metric for metric in metrics_of(used) if all(metric in row.scores for row in used)]
    return [
        Drop(cross, home, {m: cross.scores[m] - home.scores[m] for m in metrics})
        for cross, home in pairs
        if metrics
    ]


def by_direction(drops: Sequence[Drop]) -> dict[tuple[str, str], list[Drop]]:
    """By training source and test source."""
    groups: dict[tuple[str, str], list[Drop]] = {}
    for drop in drops:
        groups.setdefault(drop.cross.pairing, []).append(drop)
    return groups


def direction_name(trained_on: str, tested_on: str) -> str:
    return f"{trained_on} → {tested_on} minus {tested_on} → {tested_on}"


def by_test_source(drops: Sequence[Drop]) -> list[tuple[str, str, float, float | None]]:
    """drop.csv's rows. With three sources, each metric is first averaged over the other two."""
    groups: dict[tuple[str, str], list[Drop]] = {}
    for drop in drops:
        groups.setdefault((drop.same.system, drop.same.tested_on), []).append(drop)
    lines = []
    for (system, tested_on), group in groups.items():
        points = [fmean(drop.points[metric] for drop in group) for metric in group[0].points]
        lines.append((system, tested_on, fmean(points), spread(points)))
    return lines

"""Which differences between a study's systems are more than the luck of the test images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product

from legenda.metrics.results import Comparison, compare
from legenda.report.drop import Drop
from legenda.report.rows import NAMES, Row, metrics_of
from legenda.report.study import Study


@dataclass(frozen=True)
class Tests:
    """Empty for a bare results table, which has no per-image scores."""

    pairs: dict[tuple[str, str, str, str], Comparison] = field(default_factory=dict)
    drops: dict[tuple[str, str], Comparison] = field(default_factory=dict)

    def between(self, first: Row, second: Row, metric: str) -> Comparison | None:
        """First minus second, on the references that both were tested on."""
        if found := self.pairs.get((first.name, second.name, first.tested_on, metric)):
            return found
        if found := self.pairs.get((second.name, first.name, first.tested_on, metric)):
            return replace(
                found,
                first=found.second,
                second=found.first,
                difference=-found.difference,
                interval=(-found.interval[1], -found.interval[0]),
            )
        return None

    def tied(self, first: Row, second: Row, metric: str) -> bool:
        found = self.between(first, second, metric)
        return found is not None and not found.significant

    def of(self, drop: Drop) -> Comparison | None:
        return self.drops.get((drop.cross.name, drop.cross.tested_on))


def run_tests(study: Study, drops: Sequence[Drop]) -> Tests:
    """The best system is known only afterwards, so the correction covers every pair of systems."""
    tests, resamples = Tests(), study.params.score.resamples
    names = list(combinations([entry.name for entry in study.entries], 2))
    for source, metric in product(study.params.sources, metrics_of(study.rows, NAMES)):
        pairs = [(study.result(a, source), study.result(b, source)) for a, b in names]
        for (a, b), found in zip(names, compare(pairs, [metric], resamples), strict=True):
            tests.pairs[a, b, source, metric] = found
    if drops:
        keys = [(drop.cross.name, drop.cross.tested_on) for drop in drops]
        pairs = [
            (study.result(*key), study.result(drop.same.name, drop.same.tested_on))
            for key, drop in zip(keys, drops, strict=True)
        ]
        means = compare(pairs, list(drops[0].points), resamples, average=True)
        tests.drops.update(zip(keys, means, strict=True))
    return tests


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"

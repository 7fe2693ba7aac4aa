"""A results table in memory: a row for each system, training source and test source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

METRICS = {
    "cider_d": "CIDEr-D",
    "bleu4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "bertscore": "BERTScore",
    "clipscore": "CLIP-Score",
}
NAMES = {**METRICS, "refclipscore": "RefCLIPScore"}
COLUMNS = ["system", "trained_on", "tested_on", *METRICS]


@dataclass(frozen=True)
class Row:
    system: str
    trained_on: str  # a source, several joined by "+", or "" for none
    tested_on: str
    scores: Mapping[str, float]  # as printed, so that a reader's arithmetic agrees with ours
    kind: str = "model"  # a System's kind, or "human"
    pair: tuple[str, str] | None = None  # encoder and decoder, for a model of the grid
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    signature: str = ""
    parameters: int | None = None
    style: str = ""  # the source that a model of several wrote like

    @property
    def name(self) -> str:
        return system_name(self.system, self.trained_on, self.style)

    @property
    def title(self) -> str:
        """Its name among the systems of its own source: short, unless it saw others too."""
        return self.system if self.has_one_source else system_name(self.system, self.trained_on)

    @property
    def pairing(self) -> tuple[str, str]:
        return self.trained_on, self.tested_on

    @property
    def has_one_source(self) -> bool:
        return bool(self.trained_on) and "+" not in self.trained_on


def system_name(system: str, trained_on: str, style: str = "") -> str:
    manner = style and f", as {style}"
    return f"{system} ({trained_on}{manner})" if trained_on else system


def pairing_name(trained_on: str, tested_on: str) -> str:
    return f"{trained_on} → {tested_on}"


def metrics_of(rows: Iterable[Row], among: Iterable[str] = METRICS) -> list[str]:
    """The metrics that any row has, in the paper's order. The first one leads the report."""
    found = {metric for row in rows for metric in row.scores}
    return [metric for metric in among if metric in found]


def sources_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(row.tested_on for row in rows))


def signatures_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(row.signature for row in rows if row.signature))


def by_pairing(rows: Iterable[Row]) -> dict[tuple[str, str], list[Row]]:
    """The rows of systems trained on one source, by training source and test source."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        if row.has_one_source:
            groups.setdefault(row.pairing, []).append(row)
    return groups


def in_words(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last

"""The rows of a results table are Results. These functions name, group and rank them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from legenda.core.records import SystemId
from legenda.metrics.registry import METRICS
from legenda.metrics.results import Result
from legenda.report.wording import OWN, own_name, say, say_name, say_number

NAME_COLUMNS = ["system", "trained_on", "tested_on"]
TEXT_COLUMN = "text_captions"

Pairing = tuple[str, str]  # a training source and a test source
# By `learner`, how many captions without photos a model was given. Others are left out.
TextCaptions = Mapping[tuple[str, str], int]


def learner(system: SystemId) -> tuple[str, str]:
    """Its name and sources, which all styles and seeds of a model share."""
    return system.name, system.trained_on


def system_name(system: SystemId) -> str:
    if system.kind == "human":
        return say("human (one reference fewer)")
    return own_name() if system.name == OWN else say_name(system.name)


def full_name(system: SystemId) -> str:
    """With what it learned from: "vit-gpt (native)"."""
    sources = "+".join(map(say_name, system.sources))
    if system.style:
        sources = say("{sources}, as {style}", sources=sources, style=say_name(system.style))
    return f"{system_name(system)} ({sources})" if sources else system_name(system)


def short_name(system: SystemId) -> str:
    """Among the systems of one source, only one that saw others too needs to say so."""
    return full_name(replace(system, style="")) if len(system.sources) > 1 else system_name(system)


def is_study_model(system: SystemId) -> bool:
    return system.kind == "model" and system.name != OWN


def in_grid(system: SystemId) -> bool:
    """Whether it is one of the study's encoder and decoder pairs."""
    return is_study_model(system) and bool(system.encoder)


def has_one_source(row: Result) -> bool:
    return len(row.id.sources) == 1


def pairing_of(row: Result) -> Pairing:
    return row.trained_on, row.tested_on


def pairing_name(trained_on: str, tested_on: str) -> str:
    return f"{'+'.join(map(say_name, trained_on.split('+')))} → {say_name(tested_on)}"


def with_images(heading: str, panel: Sequence[Result], everyone: Iterable[Result]) -> str:
    """A panel's heading, with its number of test images where the sources cover different ones."""
    if len({tuple(row.image_ids) for row in everyone}) < 2:
        return heading
    count = say_number(len(panel[0].image_ids), ",")
    return say("{heading}, on {n} images", heading=heading, n=count)


def tested_on_name(source: str) -> str:
    return say("tested on {source}", source=say_name(source))


def metrics_of(rows: Iterable[Result], among: Iterable[str] = METRICS) -> list[str]:
    """The metrics that any row has, in the registry's order. The first one leads the report."""
    found = {metric for row in rows for metric in row.scores}
    return [metric for metric in among if metric in found]


def metric_columns(rows: Iterable[Result]) -> list[str]:
    """In a CSV the paper's metrics always have a column, and any other has one if it was scored."""
    scored = metrics_of(rows)
    return [name for name, metric in METRICS.items() if metric.in_paper or name in scored]


def sources_of(rows: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(row.tested_on for row in rows))


def signatures_of(rows: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(row.signature for row in rows if row.signature))


def systems_of(rows: Iterable[Result]) -> list[list[SystemId]]:
    """For a Panel that has a line for each row."""
    return [[row.id] for row in rows]


def by_pairing(rows: Iterable[Result]) -> dict[Pairing, list[Result]]:
    """The rows of systems that were trained on one source."""
    groups: dict[Pairing, list[Result]] = {}
    for row in filter(has_one_source, rows):
        groups.setdefault(pairing_of(row), []).append(row)
    return groups


def without_cross_source(rows: Iterable[Result], source: str) -> list[Result]:
    """The rows tested on this source, but for systems that learned from another one alone."""
    tested = (row for row in rows if row.tested_on == source)
    return [row for row in tested if row.trained_on == source or not has_one_source(row)]


def best_of(rows: Sequence[Result], metric: str) -> Result | None:
    """The human row has one reference fewer, so it never competes."""
    rivals = (row for row in rows if row.id.kind != "human" and metric in row.scores)
    return max(rivals, key=lambda row: row.scores[metric], default=None)


def place_of(row: Result, rows: Sequence[Result], metric: str) -> int | None:
    """1 for the best. A score of zero has no place, and nor has one that all the rows share."""
    rivals = {r: r.scores[metric] for r in rows if r.id.kind != "human" and metric in r.scores}
    if not rivals.get(row) or len(set(rivals.values())) < 2:
        return None
    return 1 + sum(score > rivals[row] for score in rivals.values())

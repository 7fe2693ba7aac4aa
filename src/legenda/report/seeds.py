"""How the study's scores and drops vary when it is repeated with other seeds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median, stdev

from legenda.core.records import SystemId
from legenda.metrics.registry import TITLES
from legenda.metrics.results import Result
from legenda.report.drop import direction_name, find_drops
from legenda.report.rows import (
    best_of,
    is_study_model,
    metrics_of,
    pairing_name,
    pairing_of,
    signatures_of,
    sources_of,
    system_name,
    without_cross_source,
)
from legenda.report.summary import Finding
from legenda.report.table import Cell, Number, Panel, Table
from legenda.report.wording import in_words, say, say_name

Seeds = dict[int, list[Result]]  # the repeated models' rows under each seed
# A panel, the systems behind one of its lines, and that line's numbers under one seed.
Sample = tuple[str, list[SystemId], Sequence[float]]


def _spread(samples: Iterable[Sample], signatures: list[str]) -> list[Panel]:
    groups: dict[tuple[str, str], list[Sequence[float]]] = defaultdict(list)
    behind: dict[tuple[str, str], list[SystemId]] = {}
    for heading, systems, numbers in samples:
        groups[key := (heading, system_name(systems[0]))].append(numbers)
        behind[key] = systems
    panels: dict[str, Panel] = {}
    for (heading, system), runs in groups.items():
        line: list[Cell] = [Number(fmean(x), sd=stdev(x)) for x in zip(*runs, strict=True)]
        panel = panels.setdefault(heading, Panel(heading, [], signatures))
        panel.rows.append([system, *line])
        panel.systems.append(behind[heading, system])
    return list(panels.values())


def seed_tables(seeds: Seeds) -> list[Table]:
    if len(seeds) < 2:
        return []
    rows = [row for each in seeds.values() for row in each]
    metrics, signatures = metrics_of(rows), signatures_of(rows)
    scores = _spread(
        ((pairing_name(*pairing_of(r)), [r.id], [r.scores[m] for m in metrics]) for r in rows),
        signatures,
    )
    drops = _spread(
        (
            (
                direction_name(*pairing_of(drop.cross)),
                [drop.same.id, drop.cross.id],
                [*drop.points.values(), drop.mean],
            )
            for each in seeds.values()
            for drop in find_drops(each)
        ),
        signatures,
    )
    note = say(
        "Mean ± sample standard deviation over the seeds {seeds}.", seeds=in_words(map(str, seeds))
    )
    columns = [say("System"), *(TITLES[metric] for metric in metrics)]
    tables = [
        Table("seeds", say("Scores over seeds"), note, columns, scores, say("Pairing")),
        Table(
            "seeds_drop",
            say("The drop over seeds"),
            note,
            [*columns, say("Mean")],
            drops,
            say("Direction"),
        ),
    ]
    return [table for table in tables if table.panels]


def seed_findings(seeds: Seeds) -> list[Finding]:
    if len(seeds) < 2:
        return []
    first = next(iter(seeds.values()))
    metric, scores = metrics_of(first)[0], defaultdict(list)
    for row in (row for rows in seeds.values() for row in rows if is_study_model(row.id)):
        scores[row.key, row.tested_on].append(row.scores[metric])
    spreads = [stdev(each) for each in scores.values()]  # the user's model must not move these
    evidence = [
        say(
            "That is the median standard deviation over {n} seeds, among the study's models; the"
            " largest is {largest}.",
            n=len(seeds),
            largest=Number(max(spreads)),
        )
    ]
    for source in sources_of(first):
        rivals = (without_cross_source(rows, source) for rows in seeds.values())
        winners = (best_of(rows, metric) for rows in rivals)
        wins = Counter(system_name(row.id) for row in winners if row).most_common()
        counted = in_words(say("{system} under {n}", system=system, n=n) for system, n in wins)
        evidence.append(
            say(
                "The best on {source} references is {winners} of the seeds.",
                source=say_name(source),
                winners=counted,
            )
        )
    headline = say(
        "The seed moves a model's {metric} by about {points} points.",
        metric=TITLES[metric],
        points=Number(median(spreads)),
    )
    return [(headline, " ".join(evidence))]

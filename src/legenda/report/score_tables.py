"""The tables of scores: the paper's Tables 3, 4 and 5, the drop, and the gaps to the best."""

from collections.abc import Mapping, Sequence

from legenda.core.records import SystemId
from legenda.metrics.registry import TITLES
from legenda.metrics.results import Result
from legenda.report.drop import Drop, by_direction, direction_name
from legenda.report.rows import (
    best_of,
    by_pairing,
    has_one_source,
    metrics_of,
    pairing_name,
    place_of,
    short_name,
    signatures_of,
    sources_of,
    system_name,
    systems_of,
    tested_on_name,
    with_images,
    without_cross_source,
)
from legenda.report.significance import Significance, p_text
from legenda.report.table import Cell, Number, Panel, Table
from legenda.report.wording import say

Sizes = Mapping[SystemId, int | None]  # parameters


def _cell(row: Result, metric: str, rows: Sequence[Result], tests: Significance) -> Number | None:
    if metric not in row.scores:
        return None
    place, best = place_of(row, rows, metric), best_of(rows, metric)
    tied = place and place > 1 and best and tests.tied(row, best, metric)
    rank = place if place and place <= 3 else 0
    return Number(row.scores[metric], 2, row.intervals.get(metric), rank, mark="†" if tied else "")


def _scores(
    name: str, title: str, groups: Mapping[str, Sequence[Result]], tests: Significance, sizes: Sizes
) -> Table:
    everyone = [row for rows in groups.values() for row in rows]
    metrics = metrics_of(everyone, TITLES)
    sized = any(row.id.kind == "vlm" and sizes.get(row.id) for row in everyone)

    def line(row: Result, rows: Sequence[Result]) -> list[Cell]:
        size = Number(count / 1e9) if (count := sizes.get(row.id)) else None
        return [
            short_name(row.id),
            *([size] if sized else []),
            *(_cell(row, metric, rows, tests) for metric in metrics),
        ]

    columns = [
        say("System"),
        *([say("Billion parameters")] if sized else []),
        *(TITLES[metric] for metric in metrics),
    ]
    panels = [
        Panel(heading, [line(row, rows) for row in rows], signatures_of(rows), systems_of(rows))
        for heading, rows in groups.items()
    ]
    notes = [
        say(
            "Scores ×100. In each column of a panel the best three are bold, and the best is"
            " italic."
        )
    ]
    if tests.pairs:
        notes.append(
            say("† Not significantly below that italic score, in the same column and panel.")
        )
    if any(row.intervals for row in everyone):
        notes.append(say("In brackets, the 95% bootstrap interval."))
    return Table(name, title, " ".join(notes), columns, panels, say("Pairing"))


def score_tables(
    rows: Sequence[Result], tests: Significance, sizes: Sizes, by_paper: bool = False
) -> list[Table]:
    """Those that have a row. If they follow the paper protocol, their names and titles say so."""
    pairings, sources = by_pairing(rows), sources_of(rows)
    order = sorted(pairings, key=lambda pairing: sources.index(pairing[1]))

    def tested(source: str, *kinds: str) -> list[Result]:
        return [row for row in rows if row.tested_on == source and row.id.kind in kinds]

    same = {pairing_name(a, b): pairings[a, b] + tested(b, "human") for a, b in order if a == b}
    cross = {pairing_name(a, b): pairings[a, b] for a, b in order if a != b}
    untrained = {
        tested_on_name(s): found for s in sources if (found := tested(s, "vlm", "outside"))
    }
    mixed = {
        tested_on_name(source): found
        for source in sources
        if (found := [row for row in tested(source, "model") if not has_one_source(row)])
    }
    suffix, remark = ("_paper_protocol", say(", by the paper protocol")) if by_paper else ("", "")
    return [
        _scores(
            name + suffix,
            title + remark,
            {with_images(k, x, rows): x for k, x in groups.items()},
            tests,
            sizes,
        )
        for name, title, groups in [
            ("table3", say("Table 3. Same-source scores"), same),
            ("table4", say("Table 4. Cross-source scores"), cross),
            ("table5", say("Table 5. Zero-shot models and outside predictions"), untrained),
            ("mixed", say("Models trained on several sources"), mixed),
        ]
        if groups
    ]


def drop_tables(drops: Sequence[Drop], tests: Significance) -> list[Table]:
    if not drops:
        return []

    def line(drop: Drop) -> list[Cell]:
        test = tests.of(drop)
        return [
            system_name(drop.same.id),
            *(Number(points) for points in drop.points.values()),
            Number(drop.mean, interval=test.interval if test else None),
            None if drop.std is None else Number(drop.std),
            *([p_text(test.p_value)] if test else []),
        ]

    note = say("Cross-source minus same-source scores on the same references, in points.")
    if drops[0].averaged != list(drops[0].points):
        note += " " + say("The mean and SD cover the paper's metrics alone.")
    columns = [
        say("System"),
        *(TITLES[metric] for metric in drops[0].points),
        say("Mean"),
        say("SD"),
    ]
    if tests.drops:
        columns.append("p")
        note += " " + say(
            "The mean has a paired 95% bootstrap interval, and a p-value that is Holm-corrected"
            " for the {n} drops.",
            n=len(drops),
        )
    panels = [
        Panel(
            with_images(direction_name(*pairing), [group[0].same], [x.same for x in drops]),
            [line(drop) for drop in group],
            signatures_of(drop.same for drop in group),
            [[drop.same.id, drop.cross.id] for drop in group],
        )
        for pairing, group in by_direction(drops).items()
    ]
    return [Table("drop", say("The drop in numbers"), note, columns, panels, say("Direction"))]


def gap_table(rows: Sequence[Result], tests: Significance) -> Table:
    """Each system against the best one, on the leading metric."""
    metric, panels = metrics_of(rows)[0], []
    for source in sources_of(rows):
        rivals = [row for row in without_cross_source(rows, source) if row.id.kind != "human"]
        best, *rest = sorted(rivals, key=lambda row: -row.scores[metric])
        lines: list[list[Cell]] = [[short_name(best.id), Number(best.scores[metric]), None, None]]
        listed = [best]
        for row in rest:
            if test := tests.between(row, best, metric):
                listed.append(row)
                gap = Number(row.scores[metric] - best.scores[metric], 2, test.interval)
                lines.append(
                    [short_name(row.id), Number(row.scores[metric]), gap, p_text(test.p_value)]
                )
        heading = with_images(tested_on_name(source), rivals, rows)
        panels.append(Panel(heading, lines, [best.signature], systems_of(listed)))
    count = sum(key[2:] == (rows[0].tested_on, metric) for key in tests.pairs)
    note = say(
        "Zero-shot systems, and those that learned from this source. The 95% interval is for that"
        " one paired comparison. The p-value is Holm-corrected for all {n} pairs of systems"
        " on these references, so an interval may leave out zero while its p is above 0.05.",
        n=Number(count, 0),
    )
    columns = [say("System"), TITLES[metric], say("Minus the best"), "p"]
    return Table(
        "gaps",
        say("Gaps to the best {metric}", metric=TITLES[metric]),
        note,
        columns,
        panels,
        say("References"),
    )

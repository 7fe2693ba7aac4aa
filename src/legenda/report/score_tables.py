"""The tables of scores: the paper's Tables 3, 4 and 5, the drop, and the gaps to the best."""

from collections.abc import Mapping, Sequence

from legenda.report.drop import Drop, by_direction, direction_name
from legenda.report.rows import (
    NAMES,
    Row,
    by_pairing,
    metrics_of,
    pairing_name,
    signatures_of,
    sources_of,
)
from legenda.report.significance import Tests, p_text
from legenda.report.table import Cell, Number, Panel, Table

HUMAN_NAME = "human (one reference fewer)"


def best_of(rows: Sequence[Row], metric: str) -> Row | None:
    """The human row has one reference fewer, so it never competes."""
    rivals = (row for row in rows if row.kind != "human" and metric in row.scores)
    return max(rivals, key=lambda row: row.scores[metric], default=None)


def at_home(rows: Sequence[Row], source: str) -> list[Row]:
    """The systems tested on this source, but for those that learned from another one alone."""
    return [
        row
        for row in rows
        if row.tested_on == source and (row.trained_on == source or not row.has_one_source)
    ]


def _cell(row: Row, metric: str, rows: Sequence[Row], tests: Tests) -> Number | None:
    if metric not in row.scores:
        return None
    value, interval, best = row.scores[metric], row.intervals.get(metric), best_of(rows, metric)
    rivals = [r.scores[metric] for r in rows if r.kind != "human" and metric in r.scores]
    if row.kind == "human" or best is None or len(rivals) < 2:
        return Number(value, interval=interval)
    place = 1 + sum(other > value for other in rivals)
    mark = "†" if place > 1 and tests.tied(row, best, metric) else ""
    return Number(value, 2, interval, place if place <= 3 else 0, mark=mark)


def _scores(name: str, title: str, groups: Mapping[str, Sequence[Row]], tests: Tests) -> Table:
    everyone = [row for rows in groups.values() for row in rows]
    metrics = metrics_of(everyone, NAMES)
    sized = any(row.kind == "vlm" and row.parameters for row in everyone)

    def line(row: Row, rows: Sequence[Row]) -> list[Cell]:
        size = Number(row.parameters / 1e9) if row.parameters else None
        return [
            HUMAN_NAME if row.kind == "human" else row.title,
            *[size] * sized,
            *(_cell(row, metric, rows, tests) for metric in metrics),
        ]

    columns = ["System", *["Billion parameters"] * sized, *(NAMES[metric] for metric in metrics)]
    panels = [
        Panel(heading, [line(row, rows) for row in rows], signatures_of(rows))
        for heading, rows in groups.items()
    ]
    note = "Scores ×100. The best three of each column are bold, and the best is also italic."
    if any(row.intervals for row in everyone):
        note += " In brackets, the 95% bootstrap interval."
    if tests.pairs:
        note += " † Not significantly below the best."
    return Table(name, title, note, columns, panels)


def score_tables(rows: Sequence[Row], tests: Tests, protocol: str = "") -> list[Table]:
    """Those that have a row. With a protocol, their names and titles say so."""
    pairings, sources = by_pairing(rows), sources_of(rows)
    order = sorted(pairings, key=lambda pairing: sources.index(pairing[1]))

    def tested(source: str, *kinds: str) -> list[Row]:
        return [row for row in rows if row.tested_on == source and row.kind in kinds]

    same = {pairing_name(a, b): pairings[a, b] + tested(b, "human") for a, b in order if a == b}
    cross = {pairing_name(a, b): pairings[a, b] for a, b in order if a != b}
    untrained = {f"tested on {s}": found for s in sources if (found := tested(s, "vlm", "outside"))}
    mixed = {
        f"tested on {source}": found
        for source in sources
        if (found := [row for row in tested(source, "model") if not row.has_one_source])
    }
    suffix = protocol and f"_{protocol}_protocol"
    remark = protocol and f", by the {protocol} protocol"
    return [
        _scores(name + suffix, title + remark, groups, tests)
        for name, title, groups in [
            ("table3", "Table 3. Same-source scores", same),
            ("table4", "Table 4. Cross-source scores", cross),
            ("table5", "Table 5. Zero-shot models and outside predictions", untrained),
            ("mixed", "Models trained on several sources", mixed),
        ]
        if groups
    ]


def drop_tables(drops: Sequence[Drop], tests: Tests) -> list[Table]:
    if not drops:
        return []

    def line(drop: Drop) -> list[Cell]:
        test = tests.of(drop)
        return [
            drop.same.system,
            *(Number(points) for points in drop.points.values()),
            Number(drop.mean, interval=test.interval if test else None),
            None if drop.std is None else Number(drop.std),
            *([p_text(test.p_value)] if test else []),
        ]

    note = "Cross-source minus same-source scores on the same references, in points."
    columns = ["System", *(NAMES[metric] for metric in drops[0].points), "Mean", "SD"]
    if tests.drops:
        columns.append("p")
        note += (
            " The mean has a paired 95% bootstrap interval, and a p-value that is Holm-corrected"
            f" for the {len(drops)} drops."
        )
    panels = [
        Panel(
            direction_name(*pairing),
            [line(drop) for drop in group],
            signatures_of(drop.same for drop in group),
        )
        for pairing, group in by_direction(drops).items()
    ]
    return [Table("drop", "The drop in numbers", note, columns, panels, "Direction")]


def gap_table(rows: Sequence[Row], tests: Tests) -> Table:
    """Each system against the best one, on the leading metric."""
    metric, panels = metrics_of(rows)[0], []
    for source in sources_of(rows):
        rivals = [row for row in at_home(rows, source) if row.kind != "human"]
        best, *rest = sorted(rivals, key=lambda row: -row.scores[metric])
        lines: list[list[Cell]] = [[best.title, Number(best.scores[metric], rank=1), None, None]]
        for row in rest:
            if test := tests.between(row, best, metric):
                gap = Number(row.scores[metric] - best.scores[metric], 2, test.interval)
                lines.append([row.title, Number(row.scores[metric]), gap, p_text(test.p_value)])
        panels.append(Panel(f"tested on {source}", lines, [best.signature]))
    count = sum(key[2:] == (rows[0].tested_on, metric) for key in tests.pairs)
    note = (
        "Zero-shot systems, and those that learned from this source. The 95% interval is for that"
        f" one paired comparison. The p-value is Holm-corrected for all {count:,} pairs of systems"
        " on these references, so an interval may leave out zero while its p is above 0.05."
    )
    columns = ["System", NAMES[metric], "Minus the best", "p"]
    return Table("gaps", f"Gaps to the best {NAMES[metric]}", note, columns, panels, "References")

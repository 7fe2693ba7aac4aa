"""Puts a report together: from a bare results table, or from a whole study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from legenda.core.files import write_csv
from legenda.core.records import SystemId
from legenda.data.images import load_image
from legenda.metrics.results import Result
from legenda.report.bias import Bias, bias_tables, measure_bias
from legenda.report.budget import (
    Curves,
    budget_finding,
    budget_table,
    draw_budget,
    write_budget_csv,
)
from legenda.report.cases import compared_pair, disagreements, faults
from legenda.report.caveats import Caveats
from legenda.report.claims import load_lexicon
from legenda.report.describe import plot_lengths, plot_typical_words
from legenda.report.drop import Drop, by_test_source, find_drops
from legenda.report.figures import draw_drop, draw_drop_by_metric, draw_grid
from legenda.report.opening import open_with
from legenda.report.page import browser_data, inline_photo, inline_png, write_page
from legenda.report.published import published_tables
from legenda.report.rows import (
    NAME_COLUMNS,
    TEXT_COLUMN,
    TextCaptions,
    full_name,
    learner,
    metric_columns,
    metrics_of,
    pairing_of,
)
from legenda.report.score_tables import drop_tables, gap_table, score_tables
from legenda.report.seeds import seed_findings, seed_tables
from legenda.report.significance import Significance, run_tests
from legenda.report.study import Study
from legenda.report.study_figures import draw_cost, draw_curves
from legenda.report.study_tables import (
    cost_table,
    cut_table,
    health_table,
    table2,
    vocabulary_table,
)
from legenda.report.style import Gallery
from legenda.report.summary import best_findings, cost_findings
from legenda.report.table import Table, write_table
from legenda.report.wording import ENGLISH, OWN, Wording, in_portuguese, worded

CURVE = ["epoch", "train_loss", "val_loss", "val_cider_d", "val_rouge_l"]
SAMPLES = 4  # test images on the first screen


def report_rows(
    rows: Sequence[Result],
    text_captions: TextCaptions,
    out: Path,
    label: str,
    wording: Wording = ENGLISH,
) -> None:
    with worded(wording, _names(rows)):
        drops, tests = find_drops(rows), Significance()
        tables = score_tables(rows, tests, {})
        gallery, caveats = Gallery(out / "figures", label), Caveats(text_captions)
        _write(out, rows, drops, tests, gallery, tables, caveats, {"study": None})


def report_study(study: Study, out: Path, wording: Wording = ENGLISH) -> None:
    rows, drops = study.rows, find_drops(study.rows)
    # Programs read these, so their names and numbers are the same under any wording.
    _write_results(rows, study.text_captions, out / "results.csv")
    write_budget_csv(study, out / "budget.csv")
    _write_dvc_plots(study, drops, out / "plots")

    with worded(wording, _names(rows)):
        captions = {full_name(system): study.captions(system) for system in study.systems}
        references = [study.pooled_references(n) for n in range(len(study.image_ids))]
        bias, tests = measure_bias(captions, references, load_lexicon()), run_tests(study, drops)
        gallery = Gallery(out / "figures", study.label)
        draw_curves(gallery, study)
        draw_cost(gallery, study)
        tables, content = _study_tables(study, tests, bias), _study_content(study, bias, gallery)
        content["budget_findings"] = []
        if curves := Curves.of(study):
            draw_budget(gallery, curves)
            tables.append(budget_table(curves))
            content["budget_findings"] = [budget_finding(curves)]
        caveats = Caveats(study.text_captions, study.scoring.clipscore.checkpoint, study.encoders)
        _write(out, rows, drops, tests, gallery, tables, caveats, content)


def _names(rows: Sequence[Result]) -> set[str]:
    return {name for row in rows for name in (row.system, row.tested_on, *row.id.sources)}


def _study_tables(study: Study, tests: Significance, bias: Bias) -> list[Table]:
    sizes: dict[SystemId, int | None] = {s: p.info.parameters for s, p in study.predictions.items()}
    tables = [
        *score_tables(study.rows, tests, sizes),
        gap_table(study.rows, tests),
        *(make(study) for make in (table2, cut_table, health_table, vocabulary_table, cost_table)),
        *bias_tables(bias, study.systems),
        *published_tables(study),
        *seed_tables(study.seeds),
    ]
    if study.protocol != "paper":
        tables += score_tables(study.rows_for("paper"), Significance(), sizes, by_paper=True)
    return tables


def _study_content(study: Study, bias: Bias, gallery: Gallery) -> dict[str, Any]:
    """The parts of the page that need captions and pictures."""
    count, pair = len(study.image_ids), compared_pair(study)
    return {
        "study": study,
        "own": next(system for system in study.systems if system.name == OWN),
        "pair": pair,
        "samples": range(0, count, max(1, count // SAMPLES))[:SAMPLES],  # not picked for looks
        "seed_findings": seed_findings(study.seeds),
        "described": [
            (f"{path.parent.name}/{path.stem}", inline_png(path))
            for path in _summary_figures(study, gallery)
        ],
        "cases": list(disagreements(study)),
        "faults": list(faults(study, bias)),
        "photo": lambda image: inline_photo(study.images.open(study.image_ids[image]), 400),
        "attention": [
            (each, inline_photo(load_image(each.file), 2000)) for each in study.attention
        ],
        "browser": browser_data(study),
    }


def _summary_figures(study: Study, gallery: Gallery) -> list[Path]:
    """The study comes with these in English."""
    if not in_portuguese():
        return study.summary_figures
    plot_lengths(study.summary.lengths, study.data_label, gallery.folder / "lengths")
    if study.summary.words:
        plot_typical_words(study.summary.words, study.data_label, gallery.folder / "typical_words")
    return [gallery.folder / path.name for path in study.summary_figures]


def _write(
    out: Path,
    rows: Sequence[Result],
    drops: Sequence[Drop],
    tests: Significance,
    gallery: Gallery,
    tables: Sequence[Table],
    caveats: Caveats,
    content: dict[str, Any],
) -> None:
    """What every report has."""
    write_csv(out / "drop.csv", [["system", "tested_on", "mean", "std"], *by_test_source(drops)])
    tables = list(map(caveats.added_to, [*tables, *drop_tables(drops, tests)]))
    systems, metrics = [row.id for row in rows], metrics_of(rows)
    for table in tables:
        write_table(table, out / "tables", gallery.label)
    draw_drop(gallery, drops)
    draw_drop_by_metric(gallery, drops)
    draw_grid(gallery, rows)
    write_page(
        out / "index.html",
        label=gallery.label,
        opening=open_with(rows, drops),
        best_findings=best_findings(rows, tests),
        cost_findings=list(cost_findings(drops, tests)),
        clip_note=caveats.clip_note(systems) if "clipscore" in metrics else "",
        clip_leads=metrics[0] == "clipscore",
        text_note=caveats.text_note(systems),
        tables={table.name: table for table in tables},
        plots=gallery.plots,
        **content,
    )


def _write_results(rows: Sequence[Result], text_captions: TextCaptions, path: Path) -> None:
    metrics = metric_columns(rows)
    rows = [row for row in rows if row.id.kind != "human"]
    lines: list[list[object]] = [[*NAME_COLUMNS, *metrics]]
    for row in rows:
        lines.append([row.system, *pairing_of(row), *map(row.scores.get, metrics)])
    if any(counts := [text_captions.get(learner(row.id), 0) for row in rows]):
        lines = [[*line, last] for line, last in zip(lines, [TEXT_COLUMN, *counts], strict=True)]
    write_csv(path, lines)


def _write_dvc_plots(study: Study, drops: Sequence[Drop], folder: Path) -> None:
    """Tidy tables for `dvc plots show` and `dvc plots diff`."""
    label, curves = study.label, []
    for system, predictions in study.predictions.items():
        for point in predictions.info.run.curve if predictions.info.run else ():
            curves.append([system.name, system.source, *(getattr(point, x) for x in CURVE), label])
    header = ["model", "source", *CURVE, "label"]
    write_csv(folder / "curves.csv", [header, *curves], 4)
    write_csv(folder / "own_curves.csv", [header, *(x for x in curves if x[0] == OWN)], 4)
    lines = ([d.same.system, " → ".join(pairing_of(d.cross)), d.mean, label] for d in drops)
    write_csv(folder / "drop.csv", [["model", "pairing", "points", "label"], *lines])

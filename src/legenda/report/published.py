"""The paper's published scores, set beside a study's where data and protocol are the paper's.

published.csv holds Tables 3, 4 and 5 of "Brazilian Portuguese Image Captioning with Transformers:
A Study on Cross-Native-Translated Dataset" (github.com/laicsiifes/transformer-caption-ptbr).
"""

from math import isclose
from pathlib import Path

from legenda.core.checkpoints import split_revision
from legenda.metrics.registry import METRICS, TITLES
from legenda.metrics.results import Result
from legenda.metrics.settings import BERTIMBAU, CAPIVARA
from legenda.report.reading import read_results
from legenda.report.rows import (
    Pairing,
    metrics_of,
    pairing_name,
    pairing_of,
    short_name,
    signatures_of,
)
from legenda.report.study import Study
from legenda.report.table import Cell, Number, Panel, Table
from legenda.report.wording import OWN, say

PUBLISHED = Path(__file__).with_name("published.csv")
# The fewest and the most images. Validation drops any training photo that is also in another split.
SPLITS = {"train": (28_710, 29_000), "val": (1_014, 1_014), "test": (1_000, 1_000)}
DISTINCT_WORDS = {"native": 18_990, "translated": 20_719}
LENGTHS = {  # mean and standard deviation
    "native": {"train": (13.4, 5.4), "val": (13.5, 5.5), "test": (13.4, 5.4), "total": (13.4, 5.4)},
    "translated": {
        "train": (12.1, 5.1),
        "val": (12.3, 5.3),
        "test": (12.2, 5.4),
        "total": (12.1, 5.2),
    },
}
CHECKPOINTS = {
    "google/vit-base-patch16-224": "vit",
    "microsoft/swin-base-patch4-window7-224": "swin",
    "facebook/deit-base-patch16-224": "deit",
    BERTIMBAU.checkpoint: "bertimbau",
    "adalbertojunior/distilbert-portuguese-cased": "distilbertimbau",
    "pierreguillou/gpt2-small-portuguese": "gportuguese2",
    "TucanoBR/ViTucano-1b5-v1": "vitucano-1b",
    "TucanoBR/ViTucano-2b8-v1": "vitucano-2b",
    "google/paligemma-3b-pt-224": "paligemma",
    "microsoft/Phi-3-vision-128k-instruct": "phi3-vision",
    "meta-llama/Llama-3.2-11B-Vision-Instruct": "llama32-vision",
    "gpt-4o": "gpt-4o",
    "gpt-4o-mini": "gpt-4o-mini",
}


def _papers_sources(study: Study) -> set[str]:
    """Known by the paper's Table 2, since a folder may hold any translation under that name."""
    lines = {(line.source, line.split): line for line in study.summary.table2}
    return {
        source
        for source, distinct in DISTINCT_WORDS.items()
        if source in study.sources
        and all(low <= lines[source, split].images <= high for split, (low, high) in SPLITS.items())
        and isclose(lines[source, "total"].distinct_words, distinct, rel_tol=0.01)
    }


def published_lengths(study: Study) -> dict[str, dict[str, tuple[float, float]]]:
    """The paper's Table 2, for those sources that are the paper's."""
    return {source: LENGTHS[source] for source in _papers_sources(study)}


def _papers_name(row: Result, study: Study) -> str:
    """By checkpoint, not by name: the demo's miniatures have the paper's names."""
    checkpoints = study.checkpoints.get(row.id, ())
    return "-".join(CHECKPOINTS.get(split_revision(each)[0], "") for each in checkpoints)


def published_tables(study: Study) -> list[Table]:
    """Every published row of a pairing, each with the study's row for the same checkpoints.

    The user's own model leads its pairings, whatever it is made of.
    """
    scoring, sources = study.scoring, _papers_sources(study)
    rows = [r for r in study.rows_for("paper") if sources.issuperset([r.tested_on, *r.id.sources])]
    alike = {
        "bertscore": scoring.bertscore == BERTIMBAU,
        "clipscore": scoring.clipscore == CAPIVARA,
    }
    metrics = [m for m in metrics_of(rows) if METRICS[m].in_paper and alike.get(m, True)]
    if not metrics:
        return []

    def line(row: Result) -> list[Cell]:
        origin = say("this study") if row in rows else say("published")
        scores = (Number(row.scores[metric], 2, row.intervals.get(metric)) for metric in metrics)
        return [short_name(row.id), origin, *scores]

    published: dict[Pairing, list[Result]] = {}
    for row in read_results(PUBLISHED):
        published.setdefault(pairing_of(row), []).append(row)
    panels = []
    for (source, tested_on), theirs in published.items():
        ours = [row for row in rows if (row.id.source, row.tested_on) == (source, tested_on)]
        names = {row: _papers_name(row, study) for row in ours if row.system != OWN}
        listed = [row for row in ours if row.system == OWN]
        for paper in theirs:
            listed += [paper, *(row for row in names if names[row] == paper.system)]
        if len(listed) > len(theirs):
            heading = pairing_name(source or "zero-shot", tested_on)
            # A published row may have the name of one of the study's systems, but is not that one.
            systems = [[row.id] if row in ours else [] for row in listed]
            panels.append(Panel(heading, list(map(line, listed)), signatures_of(ours), systems))
    table = Table(
        "published",
        say("Beside the published scores, by the paper protocol"),
        say(
            "Published rows are from the paper's Tables 3 to 5. Under each is this study's row"
            " for the same checkpoints, if it has one, with 95% intervals. The recipes may differ."
        ),
        [say("System"), say("Origin"), *(TITLES[metric] for metric in metrics)],
        panels,
        say("Pairing"),
    )
    return [table] if panels else []

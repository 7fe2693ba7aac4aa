"""Images worth a look: where the metrics disagree (the paper's Figures 4 to 7), and faults."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from legenda.report.bias import Bias, Fault
from legenda.report.claims import KINDS
from legenda.report.rows import METRICS, metrics_of
from legenda.report.score_tables import at_home, best_of
from legenda.report.study import Entry, Study

EACH = 2  # cases for a source and direction, and faults for a kind


@dataclass(frozen=True)
class Case:
    title: str
    image: int
    entry: Entry
    references: list[str]
    remark: str
    scores: dict[str, float]


def best_models(study: Study) -> dict[str, Entry]:
    """For each source, the best model that was trained and tested on it."""
    entries, metric = {e.name: e for e in study.entries}, metrics_of(study.rows)[0]
    models = [row for row in study.rows if row.kind == "model"]
    return {
        source: entries[best.name]
        for source in study.params.sources
        if (best := best_of(at_home(models, source), metric))
    }


def percentiles(values: np.ndarray) -> np.ndarray:
    """Each value's place among all, from 0 to 100. Equal values share one."""
    ordered = np.sort(values)
    below, within = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return 50 * (below + within) / len(values)


def disagreements(study: Study) -> Iterator[Case]:
    """By percentile, since the metrics' scales have nothing in common."""
    metrics = metrics_of(study.rows)
    if "clipscore" not in metrics or len(metrics) < 2:
        return
    for source, entry in best_models(study).items():
        result = study.result(entry.name, source)
        scores = {metric: result.per_image(metric) for metric in metrics}
        clip = percentiles(scores["clipscore"])
        others = [percentiles(scores[metric]) for metric in metrics if metric != "clipscore"]
        text = np.mean(others, axis=0)
        gap = np.where([bool(caption) for caption in entry.captions], clip - text, 0)
        for sign, title in ((1, "High CLIP-Score, low"), (-1, "Low CLIP-Score, high")):
            for image in np.argsort(-sign * gap, kind="stable")[:EACH].tolist():
                if sign * gap[image] > 0:
                    yield Case(
                        f"{title} reference scores: {source}",
                        image,
                        entry,
                        study.references[source][image],
                        f"Percentile {clip[image]:.0f} on CLIP-Score, and on average"
                        f" {text[image]:.0f} on the reference metrics.",
                        {METRICS[metric]: scores[metric][image] for metric in metrics},
                    )


def faults(study: Study, bias: Bias) -> Iterator[Case]:
    """Contradictions of each kind: the best models' first, then those of any system."""
    entries = [*best_models(study).values(), *study.entries]
    for kind in KINDS:
        found: dict[int, tuple[Entry, Fault]] = {}
        for entry in entries:
            for fault in bias.tallies[entry.name][kind].faults:
                found.setdefault(fault.image, (entry, fault))
        for entry, fault in list(found.values())[:EACH]:
            about = fault.subject[1].rpartition(" to ")[2]
            yield Case(
                kind.capitalize() + (about and f" ({about})"),
                fault.image,
                entry,
                [text for texts in study.references.values() for text in texts[fault.image]],
                f"The caption says {fault.said}; the references agree on {fault.agreed}.",
                {},
            )

"""Score one lane's systems against every source."""

from collections.abc import Sequence
from pathlib import Path

from legenda.data.images import ImageStore
from legenda.files import read_json, write_json
from legenda.metrics.health import known_captions
from legenda.metrics.inputs import read_test_captions, usable_references
from legenda.metrics.results import Result, save_results
from legenda.metrics.scoring import FEWEST_IMAGES, Predictions, References, score_systems
from legenda.params import Params
from legenda.systems import IMAGES, SCORES, VALIDATED, systems

METRICS = Path("reports/metrics.json")


def run(params: Params, lane: str) -> None:
    splits = {source: read_json(VALIDATED / f"{source}.json") for source in params.sources}
    ids = list(splits[params.sources[0]]["test"])
    training = {
        source: known_captions(c for captions in split["train"].values() for c in captions)
        for source, split in splits.items()
    }
    everything = set().union(*training.values())  # for systems that saw all sources, or none

    predictions = []
    for system in systems(params, lane):
        captions = list(read_test_captions(system.predictions / "captions.json", ids).values())
        known = training.get(system.trained_on, everything)
        predictions.append(Predictions(system.key, system.name, captions, system.trained_on, known))

    reference_sets = []
    for source, split in splits.items():
        references = usable_references(split["test"], ids)
        stored = ("train", list(split["train"].values())) if len(ids) < FEWEST_IMAGES else None
        human = lane == "study" and min(map(len, references)) > 1
        reference_sets.append(References(source, references, stored, human, training[source]))

    images = ImageStore(IMAGES)
    results = score_systems(
        ids, predictions, reference_sets, params.score, lambda index: images.open(ids[index])
    )
    save_results(SCORES / lane, results)
    if lane == "own":
        styles = {system.key: system.style for system in systems(params, lane)}
        shown = [result for result in results if styles[result.key] in ("", result.tested_on)]
        write_json(METRICS, {"label": params.label, **_by_pairing(shown)})


def _by_pairing(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    """Scores for `dvc metrics show`. Those under the paper protocol say so in their name."""
    scores = {}
    for result in results:
        protocol = "" if result.protocol == "default" else f"_{result.protocol}_protocol"
        name = f"{result.trained_on}_to_{result.tested_on}{protocol}"
        scores[name] = {metric: round(value, 2) for metric, value in result.scores.items()}
    return scores

"""Scoring a lane's stored predictions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain

from PIL.Image import Image

from legenda.core.files import read_json
from legenda.core.records import Predictions
from legenda.data.images import ImageStore
from legenda.metrics.health import known_captions
from legenda.metrics.inputs import usable_references
from legenda.metrics.results import Result
from legenda.metrics.scoring import FEWEST_IMAGES, Candidates, References, score_systems
from legenda.metrics.settings import Scoring
from legenda.pipeline import paths
from legenda.pipeline.params import Params
from legenda.pipeline.pins import pinned
from legenda.pipeline.splits import images_in, load_splits, text_sources
from legenda.pipeline.systems import systems


def score_lane(params: Params, lane: str, tested_on: Sequence[str]) -> list[Result]:
    """Each system against each of these sources, on the test images that the source has."""
    sources = load_splits(params)
    training = {
        source: known_captions(c for captions in splits["train"].values() for c in captions)
        for source, splits in sources.items()
    }
    everything = set().union(*training.values())  # for systems that saw all sources, or none

    by_images: dict[tuple[str, ...], list[References]] = defaultdict(list)
    for source in tested_on:
        splits = sources[source]
        ids = [image for image in images_in(sources, "test") if image in splits["test"]]
        references = usable_references(splits["test"], ids)
        stored = ("train", list(splits["train"].values())) if len(ids) < FEWEST_IMAGES else None
        human = lane == "study" and min(map(len, references)) > 1
        by_images[*ids].append(References(source, references, stored, human, training[source]))

    captions = {s: Predictions.load(paths.predictions(s)).captions for s in systems(params, lane)}

    @cache  # many systems saw the same
    def known(trained_on: str, with_text: tuple[str, ...]) -> set[tuple[str, ...]]:
        text = (each for x in with_text for each in read_json(paths.text_only(x)).values())
        return training.get(trained_on, everything) | known_captions(chain.from_iterable(text))

    images, scoring, results = ImageStore(paths.IMAGES), _with_pinned_scorers(params.score), []
    for tested, reference_sets in by_images.items():
        candidates = [
            Candidates(
                system,
                [written[image] for image in tested],
                known(system.trained_on, text_sources(params, system)),
                encoder_decoder=system.kind == "model",
            )
            for system, written in captions.items()
        ]
        open_image = partial(_open, images, tested)
        results += score_systems(list(tested), candidates, reference_sets, scoring, open_image)
    return results


def _open(images: ImageStore, ids: Sequence[str], index: int) -> Image:
    return images.open(ids[index])


def _with_pinned_scorers(scoring: Scoring) -> Scoring:
    values = scoring.model_dump()
    for name, checkpoint in scoring.checkpoints.items():
        values[name]["checkpoint"] = pinned("scorers", name, checkpoint)
    return Scoring.parse(values)

"""Caption the test images with the consensus or the nearest-image baseline."""

from legenda.baselines.simple import consensus_caption, nearest_captions
from legenda.core.records import Predictions, Provenance
from legenda.data.images import ImageStore
from legenda.pipeline import paths
from legenda.pipeline.params import Params
from legenda.pipeline.pins import pinned
from legenda.pipeline.splits import images_in, load_splits
from legenda.pipeline.systems import system


def run(params: Params, key: str) -> None:
    baseline = system(params, key)
    sources = load_splits(params)
    train, test = sources[baseline.source]["train"], images_in(sources, "test")
    settings = {"baseline": baseline.name}
    if baseline.name == "consensus":
        captions = [consensus_caption([*train.values()])] * len(test)
    else:
        from legenda.captioner.inputs import mean_features  # torch, which consensus can skip

        encoder = params.study.nearest_encoder
        checkpoint = pinned("encoders", encoder, params.encoders[encoder])
        settings |= {"encoder": encoder, "encoder_checkpoint": checkpoint}
        precision = params.study.recipe.precision  # so that the trainings' features serve
        features = mean_features(checkpoint, ImageStore(paths.IMAGES), [*test, *train], precision)
        captions = nearest_captions(features[: len(test)], features[len(test) :], [*train.values()])
    by_image = dict(zip(test, captions, strict=True))
    Predictions.of(by_image, Provenance(params={**settings})).save(paths.predictions(baseline))

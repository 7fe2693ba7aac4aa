"""Captions the test images with the consensus or the nearest-image baseline."""

from legenda.baselines.simple import consensus_caption, nearest_captions
from legenda.data.images import ImageStore
from legenda.files import read_json, write_json
from legenda.params import Params
from legenda.systems import IMAGES, VALIDATED, system


def run(params: Params, key: str) -> None:
    baseline = system(params, key)
    splits = read_json(VALIDATED / f"{baseline.source}.json")
    train, test = splits["train"], splits["test"]
    settings = {"baseline": baseline.name}
    if baseline.name == "consensus":
        captions = [consensus_caption([*train.values()])] * len(test)
    else:
        from legenda.captioner.inputs import pooled_features  # torch, which consensus can skip

        encoder = params.study.nearest_encoder
        settings |= {"encoder": encoder, "encoder_checkpoint": params.encoders[encoder]}
        features = pooled_features(params.encoders[encoder], ImageStore(IMAGES), [*test, *train])
        captions = nearest_captions(features[: len(test)], features[len(test) :], [*train.values()])
    records = [{"image_id": i, "caption": c} for i, c in zip(test, captions, strict=True)]
    write_json(baseline.predictions / "captions.json", records)
    write_json(
        baseline.predictions / "info.json",
        {"parameters": None, "seconds_per_image": None, "params": settings},
    )

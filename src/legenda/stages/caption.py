"""Caption the test images with one trained model."""

import time

from tqdm import tqdm

from legenda.allocator import reuse_freed_memory
from legenda.batching import batched
from legenda.captioner.inputs import feature_rows, read_pixels
from legenda.captioner.model import Captioner
from legenda.data.images import ImageStore
from legenda.files import cache_folder, read_json, write_json
from legenda.params import Params
from legenda.systems import IMAGES, VALIDATED, system


def run(params: Params, key: str, lane: str | None = None) -> None:
    reuse_freed_memory()
    model = system(params, key, lane)
    search, record = params.lane(model.lane).search, read_json(model.model / "run.json")
    images = ImageStore(IMAGES)
    ids = list(read_json(VALIDATED / f"{model.source}.json")["test"])
    (cache_folder("training") / f"{record.get('training')}.finished").unlink(missing_ok=True)
    captioner = Captioner.load(model.model, "fp32")  # as stored features are
    encoder = captioner.encoder
    stored = feature_rows(encoder, images, ids) if record["params"]["freeze_encoder"] else None
    size = captioner.set_precision(search.precision).batch_size(**search.goal)

    captions: list[str] = []
    began = time.perf_counter()
    for batch in tqdm(list(batched(ids, size)), key, leave=False):
        features = (
            stored[batch] if stored else captioner.features(read_pixels(encoder, images, batch))
        )
        captions += captioner.describe(features, **search.goal)
    seconds = (time.perf_counter() - began) / len(ids)
    if stored:  # a new photo has no stored features, so its cost includes the encoder's
        began, few = time.perf_counter(), ids[: 2 * encoder.batch_size]
        captioner.features(read_pixels(encoder, images, few)).cpu()
        seconds += (time.perf_counter() - began) / len(few)

    write_json(
        model.predictions / "captions.json",
        [{"image_id": i, "caption": caption} for i, caption in zip(ids, captions, strict=True)],
    )
    write_json(
        model.predictions / "info.json",
        {"parameters": record["parameters"], "seconds_per_image": seconds, "run": record},
    )

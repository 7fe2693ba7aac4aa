"""Captions the test images with one zero-shot vision-language model."""

import sys
from functools import partial

from legenda.baselines.answers import Picture
from legenda.baselines.vlm import answer_all, record, summarise
from legenda.data.images import ImageStore
from legenda.files import read_json, write_json
from legenda.params import Params
from legenda.systems import IMAGES, VALIDATED, system


def run(params: Params, name: str) -> None:
    entry, images = params.vlms[name], ImageStore(IMAGES)
    test = read_json(VALIDATED / f"{params.sources[0]}.json")["test"]  # the same in every source
    pictures = [Picture(image, images.digest(image), partial(images.open, image)) for image in test]
    answers = answer_all(name, entry, pictures)
    info = summarise(answers, entry)
    folder = system(params, name).predictions
    write_json(
        folder / "captions.json",
        [record(image, answer, entry) for image, answer in zip(test, answers, strict=True)],
    )
    write_json(folder / "info.json", info)
    counts = ", ".join(f"{kind} {count:,}" for kind, count in info["counts"].items())
    print(f"{name}: {counts}", file=sys.stderr)
    if info["counts"]["truncated"]:
        print(
            f"Truncated answers score 0. Raise vlms.{name}.max_new_tokens, or set its"
            " score_truncated to score them as they are.",
            file=sys.stderr,
        )

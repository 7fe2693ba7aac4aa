"""Repeat the study with another seed: train and caption one model, or score them all."""

from pathlib import Path

from legenda.params import Params
from legenda.systems import PREDICTIONS, SCORES


def run(params: Params, seed: str, key: str = "") -> None:
    lane = f"seed-{seed}"
    if int(seed) == params.seed:  # the study itself is that run, but DVC wants its outputs
        for folder in (
            [Path("models", lane, key), PREDICTIONS / lane / key] if key else [SCORES / lane]
        ):
            folder.mkdir(parents=True)
    elif key:
        from legenda.stages import caption, train

        train.run(params, key, lane)
        caption.run(params, key, lane)
    else:
        from legenda.stages import score

        score.run(params, lane)

"""Run the train, caption or score stage again for another of the study's seeds."""

from importlib import import_module
from pathlib import Path

from legenda.params import Params
from legenda.systems import PREDICTIONS, SCORES

OUTPUTS = {"train": Path("models"), "caption": PREDICTIONS, "score": SCORES}


def run(params: Params, stage: str, seed: str, *key: str) -> None:
    lane = f"seed-{seed}"
    if int(seed) == params.seed:  # the study itself is that run, but DVC wants an output
        OUTPUTS[stage].joinpath(lane, *key).mkdir(parents=True, exist_ok=True)
    else:
        import_module(f"legenda.stages.{stage}").run(params, *key, lane)

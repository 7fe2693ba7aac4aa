"""Draws the demo's dataset, or builds its miniature checkpoints."""

from legenda.demo.dataset import write_dataset
from legenda.params import Params


def run(params: Params, part: str) -> None:
    if part == "dataset":
        write_dataset(params.demo["dataset"].path, params.demo["dataset"].scenes)
    else:
        from legenda.demo.checkpoints import write_checkpoints  # drawing needs no torch

        write_checkpoints(params.demo["checkpoints"].path, params.demo["checkpoints"].scenes)

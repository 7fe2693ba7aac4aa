"""Clearing away the outputs of systems and datasets that the params no longer name.

DVC's cache keeps them all. Left in place, a model of other data would pass for the present one,
and since stages depend on these folders whole, every clone would be out of date.
"""

import shutil
from collections.abc import Container
from pathlib import Path

from legenda.pipeline import paths
from legenda.pipeline.lock import changed_since_ingest
from legenda.pipeline.outputs import clear
from legenda.pipeline.params import Params
from legenda.pipeline.systems import baselines, lanes, models


def clear_models(params: Params) -> None:
    for folder in paths.lane_models("own").glob("*/"):
        clear(folder)
    for lane in set(lanes(params)) - {"own"}:
        clear(paths.lane_models(lane))


def predictions_of_0_2_0(params: Params) -> list[Path]:
    """That release kept the study's models' predictions beside the baselines'."""
    return [paths.BASELINES / model.key for model in models(params, "study")]


def clear_former_outputs(params: Params) -> None:
    if changed_since_ingest(params) & {"folder", "hub"}:
        clear_models(params)
    for folder in paths.lane_models("own").glob("*/"):
        if folder.name not in params.sources:
            clear(folder)

    named = lanes(params)
    for parent in (paths.MODELS, paths.PREDICTIONS, paths.SCORES):
        for folder in (*parent.glob("seed-*/"), *parent.glob("own-seed-*/")):
            if folder.name not in named:
                clear(folder)

    made: dict[Path, Container[str]] = {
        paths.TRANSLATIONS: params.data.translate,
        paths.TEXT_ONLY: params.model.text,
    }
    for folder, sources in made.items():
        for file in folder.glob("*.json"):
            if file.stem not in sources:
                file.unlink()

    kept = {paths.predictions(system) for system in baselines(params)}
    kept |= set(predictions_of_0_2_0(params))  # `score` clears these, once it has the new ones
    for folder in set(paths.BASELINES.glob("*/")) - kept:
        clear(folder)

    kept = {paths.trained(system).parent for lane in named for system in models(params, lane)}
    # Each of the own model's lanes is a single output.
    for folder in {*paths.TRAINED.glob("[!o]*/*/"), *paths.TRAINED.glob("own-*/")} - kept:
        shutil.rmtree(folder)

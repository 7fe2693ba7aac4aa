"""Stop in the first seconds on anything that would stop the study hours later.

The params themselves are validated as they load. The output never changes, so this stage comes
before every other without making any of them rerun.
"""

import shutil
from pathlib import Path

from ruamel.yaml import YAML

from legenda.baselines.check import check_vlm
from legenda.checkpoints import require
from legenda.data.sources import check_data
from legenda.errors import LegendaError
from legenda.metrics.check import check_scorers
from legenda.params import Params, read_yaml
from legenda.systems import PREDICTIONS, SCORES, systems

CHECKED, LOCK = Path("data/checked"), Path("dvc.lock")


def _check_models(params: Params) -> None:
    models = [system for system in systems(params) if system.kind == "model"]
    names = {model.encoder for model in models}
    if "nearest" in params.study.baselines:
        names.add(params.study.nearest_encoder)
    encoders = {name for name in names if not params.is_miniature(params.encoders[name])}
    decoders = {
        (model.decoder, model.lane)
        for model in models
        if not params.is_miniature(params.decoders[model.decoder])
    }
    for name in sorted(encoders):
        require(f"encoders.{name}", params.encoders[name])
    for name, _ in sorted(decoders):
        require(f"decoders.{name}", params.decoders[name])
    if not encoders and not decoders:
        return

    # Only loading a checkpoint shows that it is whole, and of a kind that can be joined.
    from legenda.captioner.encoder import Encoder
    from legenda.captioner.joining import pretrained_decoder
    from legenda.captioner.text import load_tokenizer, start_and_end

    for name in sorted(encoders):
        Encoder.pretrained(params.encoders[name])
    for name, lane in sorted(decoders):
        recipe = params.lane(lane).recipe
        pretrained_decoder(params.decoders[name], recipe.decoder_layers, recipe.max_tokens)
        start_and_end(load_tokenizer(params.decoders[name]))


def _is_ingested(params: Params) -> bool:
    """Whether DVC holds this very data already, as in a clone that lacks the dataset's folder."""
    stages = read_yaml(LOCK, YAML(typ="safe"))["stages"] if LOCK.exists() else {}
    if "ingest-captions" not in stages:
        return False
    data = params.data.model_dump(mode="json")
    now = {"sources": params.sources} | {f"data.{key}": value for key, value in data.items()}
    used = stages["ingest-captions"]["params"]["params.yaml"]
    return all(now[key] == value for key, value in used.items())


def _clear_former_systems(params: Params) -> None:
    """Stages depend on these folders whole, so a leftover would make every clone out of date."""
    lanes = ["study", "own", *(f"seed-{seed}" for seed in params.study.seeds)]
    named = {system.predictions for lane in lanes for system in systems(params, lane)}
    named |= {PREDICTIONS / f"seed-{params.seed}" / each.key for each in systems(params, "study")}
    former = [folder for folder in PREDICTIONS.glob("*/*/") if folder not in named]
    for folder in former + [folder for folder in SCORES.glob("*/") if folder.name not in lanes]:
        shutil.rmtree(folder)


def run(params: Params) -> None:
    try:
        if "dataset" not in params.demo:  # which has yet to be drawn
            check_data(params.data, params.sources)
    except LegendaError:
        if not _is_ingested(params):
            raise
    for name, file in params.study.outside.items():
        if not file.is_file():
            raise LegendaError(f"study.outside.{name}: there is no file {file}")
    check_scorers(params.score, skip=params.is_miniature)
    for name in params.study.vlms:
        check_vlm(name, params.vlms[name])
    _check_models(params)

    _clear_former_systems(params)
    CHECKED.parent.mkdir(exist_ok=True)
    CHECKED.write_text("ok\n")

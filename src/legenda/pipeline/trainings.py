"""What the train stages share: a training's record, its job, and not doing one twice."""

import shutil
import subprocess
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from pydantic import JsonValue

from legenda.core.errors import LegendaError
from legenda.core.files import cache_folder, read_json, whole_or_nothing
from legenda.core.hashing import digest
from legenda.core.records import RunRecord, SystemId
from legenda.data.images import ImageStore
from legenda.pipeline import paths
from legenda.pipeline.outputs import link_tree
from legenda.pipeline.params import Params
from legenda.pipeline.parent import pinned_parent
from legenda.pipeline.pins import checkpoint_pin, pinned, pins_digest
from legenda.pipeline.splits import text_of
from legenda.pipeline.systems import lanes, models, settings_of

if TYPE_CHECKING:
    from legenda.captioner.train.jobs import TrainingJob

Styles = dict[SystemId, RunRecord]  # what one training saves: a checkpoint for each of its sources


def _is_by_own_recipe(params: Params, model: SystemId) -> bool:
    return settings_of(params, model.lane) is params.model


def run_record(
    params: Params, model: SystemId, stage: str, changes: Mapping[str, JsonValue] = {}
) -> RunRecord:
    """`changes` are settings that the stage adds to those of the model's lane, or replaces."""
    settings = {
        "encoder": model.encoder,
        "decoder": model.decoder,
        "encoder_checkpoint": params.encoders[model.encoder],
        "decoder_checkpoint": params.decoders[model.decoder],
        "seed": model.seed,
        **settings_of(params, model.lane).recipe.model_dump(),
    }
    if _is_by_own_recipe(params, model) and (pin := read_json(paths.PARENT_PIN)):
        settings |= {"start_from": pin["fixed"], "parent_version": pin["version"]}
    if text := text_of(params, model):
        count = sum(len(captions) for each in text.values() for captions in each.values())
        settings |= {"text_captions": count, "text_hash": digest(text)}
    settings |= changes
    inputs = pins_digest(
        paths.CODE_PINS / stage,
        checkpoint_pin("encoders", model.encoder),
        checkpoint_pin("decoders", model.decoder),
        *map(paths.source_pin, model.sources),
    )
    training = digest([model.name, model.sources, settings, inputs])
    commit = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
    return RunRecord(
        id=digest([training, model.style]) if model.style else training,
        training=training,
        system=model.name,
        lane=model.lane,
        trained_on=model.trained_on,
        style=model.style,
        label=params.label,
        params=settings,
        git_commit=commit.stdout.strip() if commit.returncode == 0 else "",
        started=time.time(),
        **read_json(paths.source_pin(model.source)),
    )


def job_for(params: Params, styles: Styles) -> "TrainingJob":
    """By the lane's recipe, on all of each source. This imports torch."""
    from legenda.captioner.parent import require_architecture
    from legenda.captioner.train.jobs import Output, TrainingJob
    from legenda.captioner.train.sources import SourceSplits

    first = next(iter(styles))
    recipe = settings_of(params, first.lane).recipe
    encoder = pinned("encoders", first.encoder, params.encoders[first.encoder])
    decoder = pinned("decoders", first.decoder, params.decoders[first.decoder])
    parent = pinned_parent(params) if _is_by_own_recipe(params, first) else ""
    if parent:
        require_architecture(parent, encoder, decoder, recipe.decoder_layers)
    outputs, text = [], text_of(params, first)
    for model, record in styles.items():
        splits = read_json(paths.validated(model.source))
        source = SourceSplits(
            model.source, splits["train"], splits["val"], text.get(model.source, {})
        )
        outputs.append(Output(source, record, paths.trained(model)))
    images, state = ImageStore(paths.IMAGES), paths.training_state(outputs[0].record)
    return TrainingJob(encoder, decoder, recipe, first.seed, images, outputs, state, parent)


def still_to_train(params: Params, trainings: Iterable[Styles]) -> list[Styles]:
    with FileLock(cache_folder("training") / "reuse.lock"):  # each of torchrun's processes is here
        return [styles for styles in trainings if not _reuse(params, styles)]


def _reuse(params: Params, styles: Styles) -> bool:
    """Take the checkpoints of this very training from wherever the workspace has them.

    So a change to one source leaves the other's model alone, and a seed that is the study's own
    is not trained twice.
    """
    everyone = [model for lane in lanes(params) for model in models(params, lane)]
    found = {}
    for model, record in styles.items():
        twins = [each for each in everyone if each.key == model.key]
        folders = [paths.trained(model), *map(paths.model, twins), *map(paths.trained, twins)]
        found[model] = next((each for each in folders if _holds(each, record)), None)
    if not all(found.values()):
        return False
    for model, folder in found.items():
        if folder and folder != paths.trained(model):
            shutil.rmtree(paths.trained(model), ignore_errors=True)
            with whole_or_nothing(paths.trained(model)) as draft:
                link_tree(folder, draft)
    return True


def _holds(folder: Path, wanted: RunRecord) -> bool:
    try:
        record = RunRecord.find(folder)
    except LegendaError:  # a damaged copy is no reason not to train
        return False
    return bool(record and record.id == wanted.id and record.is_intact(folder))

"""Stop in the first seconds on anything that would stop the study hours later.

The params themselves are validated as they load. data/checked never changes, so this stage comes
before every other without making any of them rerun.
"""

from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

from legenda.baselines.check import check_vlm
from legenda.core.checkpoints import require
from legenda.core.errors import LegendaError
from legenda.core.files import write_json
from legenda.data.read.tables import read_tables
from legenda.data.sources import check_data
from legenda.metrics.scoring import check_scorers
from legenda.pipeline import paths
from legenda.pipeline.budget import require_within_source
from legenda.pipeline.checkpoints import Checkpoint, checkpoints_in_use, watch_outside_folders
from legenda.pipeline.former import clear_former_outputs
from legenda.pipeline.lock import changed_since_ingest
from legenda.pipeline.params import Params
from legenda.pipeline.parent import parent_pin
from legenda.pipeline.pins import param_pins
from legenda.pipeline.privacy import keep_out_of_git
from legenda.pipeline.systems import models, settings_of
from legenda.tracking.uris import checkpoint_named


def run(params: Params) -> None:
    for path in keep_out_of_git(params):
        print(f"Added {path} to .gitignore, so that no experiment commits it.")
    _check_data(params)
    for name, file in params.study.outside.items():
        if not file.is_file():
            raise LegendaError(f"study.outside.{name}: there is no file {file}")
    for source, file in params.model.text.items():
        if not file.is_file():
            raise LegendaError(f"model.text.{source}: there is no file {file}")
    check_scorers(params.score, skip=params.is_miniature)
    for name in params.study.vlms:
        check_vlm(name, params.vlms[name])
    for source, entry in params.data.translate.items():
        check_vlm(f"data.translate.{source}", entry)
    checkpoints = checkpoints_in_use(params)
    _check_models(params, [each for each in checkpoints if not params.is_miniature(each.location)])
    if params.model.start_from:
        _check_parent(params, params.model.start_from)

    watch_outside_folders(params)  # DVC would stumble on a link to a folder that has gone
    clear_former_outputs(params)
    for name, value in param_pins(params).items():
        write_json(paths.PARAM_PINS / name, value)
    # Stages depend on these folders, though the params may ask for nothing in them.
    folders = paths.TRAINED / "study", paths.TRANSLATIONS, paths.TEXT_ONLY
    for marker in (paths.CHECKED, *(folder / ".keep" for folder in folders)):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.write_text("ok\n")


def _check_data(params: Params) -> None:
    data, budget, is_new = params.data, params.budget, bool(changed_since_ingest(params))
    for source, file in data.english_files.items():
        if is_new and not file.is_file():
            raise LegendaError(f"data.translate.{source}.file: there is no file {file}")
    if (drawn := params.demo.get("dataset")) and drawn.path == data.folder:  # yet to be drawn
        if budget.images:
            from legenda.demo.dataset import split_sizes

            size = split_sizes(drawn.scenes)["train"]
            require_within_source(params, min(size, data.limit.get("train", size)))
        return
    try:
        check_data(data, [each for each in params.sources if each not in data.translate])
    except LegendaError:
        if is_new:
            raise
        return  # a clone may lack the dataset's folder
    if budget.images or (is_new and not data.hub):
        with redirect_stderr(StringIO()):  # ingest-captions says what it read
            tables = read_tables(data, params.sources, data.english_files)
        if budget.images:
            require_within_source(params, tables.sizes(budget.source)["train"])


def _check_parent(params: Params, name: str) -> None:
    from legenda.captioner.parent import require_architecture

    model, parent = params.model, checkpoint_named(parent_pin(name)["fixed"])
    pair = params.encoders[model.encoder], params.decoders[model.decoder]
    # Miniatures that have yet to be built leave this to the training.
    if all(Path(each).is_dir() or not params.is_miniature(each) for each in pair):
        require_architecture(parent, *pair, model.recipe.decoder_layers)


def _check_models(params: Params, checkpoints: list[Checkpoint]) -> None:
    """Only loading a checkpoint shows that it is whole, and of a kind that can be joined."""
    parts = [each for each in checkpoints if each.group in ("encoders", "decoders")]
    for each in parts:
        require(each.key, each.location)
    if not parts:
        return

    from legenda.captioner.encoder import Encoder
    from legenda.captioner.joining import pretrained_decoder
    from legenda.captioner.text import load_tokenizer, start_and_end

    for each in parts:
        if each.group == "encoders":
            Encoder.pretrained(each.location)
            continue
        for lane in ("study", "own"):
            if any(model.decoder == each.name for model in models(params, lane)):
                recipe = settings_of(params, lane).recipe
                pretrained_decoder(each.location, recipe.decoder_layers, recipe.max_tokens)
        start_and_end(load_tokenizer(each.location))

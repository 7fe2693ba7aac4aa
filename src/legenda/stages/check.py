"""Stop in the first seconds on anything that would stop the study hours later.

The params themselves are validated as they load. The output never changes, so this stage comes
before every other without making any of them rerun.
"""

from pathlib import Path

from legenda.baselines.check import check_vlm
from legenda.checkpoints import require
from legenda.data.sources import check_data
from legenda.errors import LegendaError
from legenda.files import read_json
from legenda.metrics.check import check_scorers
from legenda.params import Params
from legenda.systems import VALIDATED, systems

CHECKED = Path("data/checked")


def _check_encoder(name: str, checkpoint: str) -> None:
    require(f"encoders.{name}", checkpoint)
    require(f"encoders.{name}", checkpoint, "preprocessor_config.json")


def _check_decoder(name: str, checkpoint: str, layers: int | None) -> None:
    config = read_json(require(f"decoders.{name}", checkpoint))
    depth = config.get("num_hidden_layers") or config.get("n_layer")
    if layers and depth and layers > depth:
        raise LegendaError(f"decoder_layers is {layers}, but {checkpoint} has {depth}")


def run(params: Params) -> None:
    models = [system for system in systems(params) if system.kind == "model"]
    encoders = {model.encoder for model in models}
    if "nearest" in params.study.baselines:
        encoders.add(params.study.nearest_encoder)
    for name in sorted(encoders):
        if not params.is_miniature(params.encoders[name]):
            _check_encoder(name, params.encoders[name])
    for name, lane in sorted({(model.decoder, model.lane) for model in models}):
        if not params.is_miniature(params.decoders[name]):
            _check_decoder(name, params.decoders[name], params.lane(lane).recipe.decoder_layers)
    check_scorers(params.score, skip=params.is_miniature)
    for name in params.study.vlms:
        check_vlm(name, params.vlms[name])
    for name, file in params.study.outside.items():
        if not file.is_file():
            raise LegendaError(f"study.outside.{name}: there is no file {file}")
    # Ingested data needs its origin no more, and the demo's has yet to be drawn.
    if not VALIDATED.exists() and "dataset" not in params.demo:
        check_data(params.data, params.sources)
    CHECKED.parent.mkdir(exist_ok=True)
    CHECKED.write_text("ok\n")

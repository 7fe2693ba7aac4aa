"""Train one model on one source, and write its checkpoint with its run record."""

import hashlib
import json
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from legenda.captioner import training
from legenda.captioner.team import join_team
from legenda.checkpoints import folder_hash
from legenda.data.images import ImageStore
from legenda.files import cache_folder, read_json, whole_or_nothing, write_json
from legenda.params import Params
from legenda.systems import IMAGES, PINS, VALIDATED, System, system
from legenda.tracking.live import track

# The source that can change a model, as in dvc.yaml. A test keeps the two lists alike.
CODE = [
    "stages/train.py",
    "captioner/*.py",
    "data/images.py",
    *(f"metrics/{name}.py" for name in ("cider", "lexical", "rouge", "tokens")),
]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _run_record(params: Params, model: System, images: ImageStore, splits: Any) -> dict[str, Any]:
    dataset = _digest({name: [images.digest(i) for i in split] for name, split in splits.items()})
    record = {
        "system": model.name,
        "lane": model.lane,
        "trained_on": model.trained_on,
        "params": {
            "encoder": model.encoder,
            "decoder": model.decoder,
            "encoder_checkpoint": params.encoders[model.encoder],
            "decoder_checkpoint": params.decoders[model.decoder],
            "seed": model.seed,
            **params.lane(model.lane).recipe.model_dump(),
        },
        "dataset": dataset,
        "data_hash": _digest([dataset, splits]),
    }
    code = [path for pattern in CODE for path in sorted(Path(__file__).parents[1].glob(pattern))]
    pins = [PINS / "encoders" / model.encoder, PINS / "decoders" / model.decoder]
    commit = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
    return record | {
        "id": _digest([record, *(path.read_text(encoding="utf-8") for path in code + pins)]),
        "label": params.label,
        "git_commit": commit.stdout.strip() if commit.returncode == 0 else "",
        "started": time.time(),
    }


def _show(point: training.Point) -> None:
    print(*(f"{name} {value:.4g}" for name, value in point.items()), sep="  ", file=sys.stderr)


def run(params: Params, key: str, lane: str | None = None) -> None:
    model = system(params, key, lane)
    recipe, images = params.lane(model.lane).recipe, ImageStore(IMAGES)
    encoder, decoder = params.encoders[model.encoder], params.decoders[model.decoder]
    splits = read_json(VALIDATED / f"{model.trained_on}.json")
    train, val = splits["train"], splits["val"]
    record = _run_record(params, model, images, splits)
    state = cache_folder("training") / f"{record['id']}.pt"
    finished = state.with_suffix(".finished")
    with suppress(FileNotFoundError):
        finished.replace(state)

    with join_team() as team:
        captioner = training.build(encoder, decoder, recipe, train, model.seed)
        fit = partial(
            training.fit, captioner, images, train, val, recipe, model.seed, state, team=team
        )
        if not team.leads:
            fit()
            return
        # Two queued experiments may hold the very same training. They take turns with its state.
        with FileLock(state.with_suffix(".lock")), track(record) as follow:

            def log(point: training.Point) -> None:
                _show(point)
                follow(point)

            done = fit(log)
            record |= {"curve": done.curve, "best_epoch": done.best_epoch, "seconds": done.seconds}
            with whole_or_nothing(model.model) as draft:
                captioner.save(draft)
                record |= {"parameters": captioner.parameters, "weights": folder_hash(draft)}
                write_json(draft / "run.json", record)
            # A kill before DVC records this stage must not cost the training, so its last state
            # stays until the next training ends or its model captions.
            for earlier in state.parent.glob("*.finished"):
                earlier.unlink(missing_ok=True)
            state.replace(finished)

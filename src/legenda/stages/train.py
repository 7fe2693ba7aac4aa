"""Train one model on one source, and write its checkpoint with its run record."""

import hashlib
import json
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from legenda.captioner.consensus import save_frequencies
from legenda.captioner.team import join_team
from legenda.captioner.training import Point, Source, Training, build
from legenda.checkpoints import folder_hash
from legenda.data.images import ImageStore
from legenda.files import cache_folder, read_json, whole_or_nothing, write_json
from legenda.metrics.lexical import fit_frequencies
from legenda.params import Params
from legenda.systems import IMAGES, PINS, VALIDATED, System, system, systems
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


def _run_record(
    params: Params, model: System, images: ImageStore, splits: Mapping[str, Any]
) -> dict[str, Any]:
    """`training` is the same for all styles of one training, and `id` is each one's own."""
    parts = splits[model.source]
    dataset = _digest({name: [images.digest(i) for i in split] for name, split in parts.items()})
    shared = {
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
    }
    code = [path for pattern in CODE for path in sorted(Path(__file__).parents[1].glob(pattern))]
    pins = [PINS / "encoders" / model.encoder, PINS / "decoders" / model.decoder]
    texts = [path.read_text(encoding="utf-8") for path in code + pins]
    pictures = [
        images.digest(i) for each in splits.values() for part in each.values() for i in part
    ]
    identity = _digest([shared, splits, pictures, texts])
    commit = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
    return shared | {
        "style": model.style,
        "dataset": dataset,
        "data_hash": _digest([dataset, parts]),
        "training": identity,
        "id": _digest([identity, model.style]) if model.style else identity,
        "label": params.label,
        "git_commit": commit.stdout.strip() if commit.returncode == 0 else "",
        "started": time.time(),
    }


def _is_awaited(params: Params, model: System, identity: str) -> bool:
    """Whether another style has yet to be saved from this training."""
    records = [each.model / "run.json" for each in systems(params, model.lane) if each.mixed]
    return not all(x.exists() and read_json(x).get("training") == identity for x in records)


def _show(point: Point) -> None:
    print(*(f"{name} {value:.4g}" for name, value in point.items()), sep="  ", file=sys.stderr)


def run(params: Params, key: str, lane: str | None = None) -> None:
    model = system(params, key, lane)
    recipe, images = params.lane(model.lane).recipe, ImageStore(IMAGES)
    encoder, decoder = params.encoders[model.encoder], params.decoders[model.decoder]
    names = model.mixed or [model.source]
    splits = {name: read_json(VALIDATED / f"{name}.json") for name in names}
    sources = [Source(name, each["train"], each["val"]) for name, each in splits.items()]
    record = _run_record(params, model, images, splits)
    state = cache_folder("training") / f"{record['training']}.pt"
    finished = state.with_suffix(".finished")

    with join_team() as team:
        captioner = build(encoder, decoder, recipe, sources, model.seed)
        training = Training(captioner, images, sources, recipe, model.seed, team)
        if not team.leads:
            team.gather("the state is ready")
            training.fit(model.source, state)
            return
        # Two styles, or two queued experiments, may hold the very same training. They take turns
        # with its state, so the second finds it done.
        with FileLock(state.with_suffix(".lock")), track(record) as follow:
            with suppress(FileNotFoundError):
                finished.replace(state)
            team.gather("the state is ready")

            def log(point: Point) -> None:
                _show(point)
                follow(point)

            done = training.fit(model.source, state, log)
            record |= {
                "curve": done.curves[model.source],
                "best_epoch": done.best_epochs[model.source],
                "seconds": done.seconds,
            }
            with whole_or_nothing(model.model) as draft:
                captioner.save(draft)
                save_frequencies(fit_frequencies(splits[model.source]["train"].values()), draft)
                record |= {"parameters": captioner.parameters, "weights": folder_hash(draft)}
                write_json(draft / "run.json", record)
            # A kill before DVC records this stage must not cost the training, so its last state
            # stays until the next training ends or its model captions.
            for earlier in state.parent.glob("*.finished"):
                earlier.unlink(missing_ok=True)
            if not _is_awaited(params, model, record["training"]):
                state.replace(finished)

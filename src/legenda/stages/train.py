"""Train one model on one source, and write its checkpoint with its run record."""

import hashlib
import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from legenda.allocator import reuse_freed_memory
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


@contextmanager
def _holding(state: Path) -> Iterator[None]:
    """Two styles, or two queued experiments, may be one training. The second finds it done."""
    lock = FileLock(state.with_suffix(".lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print("waiting for another stage, which holds the same training", file=sys.stderr)
        held = lock.acquire()
    with held:
        for retired in (".awaited", ".finished"):
            with suppress(FileNotFoundError):
                state.with_suffix(retired).replace(state)
        yield


def _retire(state: Path, awaited: bool) -> None:
    """A kill before DVC records this stage must not cost the training, so its last state stays.

    It goes when the next training ends or its model captions. Of those that another style awaits,
    which may never come, the last few stay.
    """
    waiting = sorted(state.parent.glob("*.awaited"), key=lambda path: -path.stat().st_mtime)
    for earlier in [*state.parent.glob("*.finished"), *waiting[2:]]:
        earlier.unlink(missing_ok=True)
    state.replace(state.with_suffix(".awaited" if awaited else ".finished"))


def _show(point: Point) -> None:
    print(*(f"{name} {value:.4g}" for name, value in point.items()), sep="  ", file=sys.stderr)


def run(params: Params, key: str, lane: str | None = None) -> None:
    reuse_freed_memory()
    model = system(params, key, lane)
    recipe, images = params.lane(model.lane).recipe, ImageStore(IMAGES)
    encoder, decoder = params.encoders[model.encoder], params.decoders[model.decoder]
    names = model.mixed or [model.source]
    splits = {name: read_json(VALIDATED / f"{name}.json") for name in names}
    sources = [Source(name, each["train"], each["val"]) for name, each in splits.items()]
    record = _run_record(params, model, images, splits)
    state = cache_folder("training") / f"{record['training']}.pt"

    with join_team() as team:

        def prepare() -> Training:
            captioner = build(encoder, decoder, recipe, sources, model.seed)
            training = Training(captioner, images, sources, recipe, model.seed, team)
            team.gather("the leader holds the state")
            return training

        if not team.leads:
            prepare().fit(model.source, state)
            return
        with _holding(state), track(record) as follow:

            def log(point: Point) -> None:
                _show(point)
                follow(point)

            training = prepare()
            done, captioner = training.fit(model.source, state, log), training.captioner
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
            _retire(state, _is_awaited(params, model, record["training"]))

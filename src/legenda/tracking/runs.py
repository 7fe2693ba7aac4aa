"""MLflow runs. Every function may be called again with the same values, and then adds nothing."""

import getpass
import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from filelock import FileLock, Timeout
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag

from legenda.tracking.live import Record, store_folder
from legenda.tracking.store import Store


def dvc_experiment() -> str:
    return os.environ.get("DVC_EXP_NAME", "")


def create_run(store: Store, name: str, record: Record, kind: str) -> Run:
    """A run for a record, which needs `id`, `label` and `dataset`."""
    keys = ["system", "lane", "trained_on", "style", "label", "dataset", "data_hash"]
    tags = {key: record.get(key) for key in keys} | {
        "record": record["id"],
        "kind": kind,
        "dvc_experiment": dvc_experiment(),
        "mlflow.source.git.commit": record.get("git_commit"),
        "mlflow.source.name": "dvc.yaml",
        "mlflow.user": getpass.getuser(),
    }
    # The table of runs cuts a name at some 22 letters, so what is short and telling comes first.
    lane = "" if record.get("lane") == "study" else record.get("lane")
    source = f"as {record['style']}" if record.get("style") else record.get("trained_on")
    words = [dvc_experiment(), lane, source, name, record["id"][:6]]
    run = store.client.create_run(
        store.experiment,
        start_time=int(1000 * record.get("started", time.time())),
        tags={key: value for key, value in tags.items() if value},
        run_name=" ".join(filter(None, words)),
    )
    # The table of runs shows this name by default, so a demo run is known at a glance.
    dataset = Dataset(record["label"][:500] or "images", record["dataset"][:8], "dvc", "{}")
    store.client.log_inputs(run.info.run_id, [DatasetInput(dataset)])
    log_params(store, run, record.get("params", {}))
    return run


def training_run(store: Store, record: Record) -> Run:
    """The run of a training, shared when it resumes, or repeats with the very same weights."""
    runs = store.runs(f"tags.record = '{record['id']}'")
    same = [run for run in runs if run.data.tags.get("weights", "") == record.get("weights")]
    unfinished = [run for run in runs if not is_complete(run) and not is_deleted(run)]
    if found := same or unfinished:
        return found[0]
    pair = f"{record['params']['encoder']}-{record['params']['decoder']}"
    return create_run(store, pair, record, "model")


def complete(store: Store, run: Run, record: Record) -> None:
    """Tie a run to the training that finished."""
    end = int(1000 * (record["started"] + record["seconds"]))
    store.client.set_terminated(run.info.run_id, "FINISHED", end)
    set_tags(store, run, {"weights": record["weights"]})


def is_complete(run: Run) -> bool:
    return "weights" in run.data.tags


def is_deleted(run: Run) -> bool:
    return bool(run.info.lifecycle_stage == "deleted")


def log_params(store: Store, run: Run, params: Mapping[str, object]) -> None:
    new = [Param(key, _text(value)) for key, value in params.items() if key not in run.data.params]
    if new:
        store.client.log_batch(run.info.run_id, params=new)


def set_tags(store: Store, run: Run, tags: Mapping[str, object]) -> None:
    texts = {key: _text(value) for key, value in tags.items()}
    if new := [RunTag(*tag) for tag in texts.items() if tag not in run.data.tags.items()]:
        store.client.log_batch(run.info.run_id, tags=new)


def log_results(store: Store, run: Run, results: Mapping[str, float | None]) -> None:
    """Single values. One that changed, say after another search, replaces the earlier one."""
    new = [
        Metric(key, value, _now(), 0)
        for key, value in results.items()
        if value is not None and value != run.data.metrics.get(key)
    ]
    if new:
        store.client.log_batch(run.info.run_id, metrics=new)


def log_curve(store: Store, run: Run, curve: Iterable[Record]) -> None:
    logged = {each.step for each in store.client.get_metric_history(run.info.run_id, "train_loss")}
    new = [
        Metric(key, value, _now(), point["epoch"])
        for point in curve
        for key, value in point.items()
        if point["epoch"] not in logged and key != "epoch"
    ]
    if new:
        store.client.log_batch(run.info.run_id, metrics=new)


def watch(run: Run) -> FileLock:
    """Claim a run for this project. A follower holds the lock that this gives while it lives."""
    mark = store_folder() / "followed" / run.info.run_id
    mark.parent.mkdir(exist_ok=True)
    mark.touch()
    return FileLock(mark.with_suffix(".lock"), blocking=False, is_singleton=True)


def end_orphans(store: Store) -> None:
    """End the runs whose follower died too, as in a power cut. A colleague's have no mark here."""
    for run in store.runs("attributes.status = 'RUNNING'"):
        if (store_folder() / "followed" / run.info.run_id).exists() and not is_deleted(run):
            with suppress(Timeout), watch(run):
                store.client.set_terminated(run.info.run_id, "KILLED")


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _now() -> int:
    return time.time_ns() // 1_000_000

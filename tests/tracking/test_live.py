import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from legenda.tracking.store import connect
from legenda.tracking.sync import sync

# A training that logs an epoch, and then does what it is told.
TRAINING = """
import json, sys
from legenda.tracking.live import track

with track(json.loads(sys.argv[1]), float(sys.argv[2])) as log:
    log({"epoch": 1, "train_loss": 3.0})
    print("training", flush=True)
    if input() == "crash":
        raise RuntimeError
assert "mlflow" not in sys.modules
"""


def start(record, patience=30):
    command = [sys.executable, "-c", TRAINING, json.dumps(record), str(patience)]
    training = psutil.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    training.stdout.readline()
    [follower] = training.children()
    return training, follower


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def states():
    with connect() as store:
        runs = store.runs("tags.system = 'own' AND tags.trained_on = 'native'")
    return [(run.info.status, run.data.metrics.get("train_loss")) for run in runs]


def test_a_short_training_never_starts_mlflow(outputs):
    training, follower = start(outputs.record())
    training.communicate("finish\n")
    until(lambda: gone(follower))
    assert training.returncode == 0
    assert states() == []


def test_a_crash_is_a_failed_run(outputs):
    training, follower = start(outputs.record())
    training.communicate("crash\n")
    until(lambda: gone(follower))
    assert states() == [("FAILED", 3)]


def test_a_killed_training_is_a_killed_run_that_its_resumption_finishes(outputs):
    training, follower = start(outputs.record(), patience=0)
    until(lambda: states() == [("RUNNING", 3)])
    sync(outputs.params, "own", scored=False)
    assert states() == [("RUNNING", 3)]

    os.killpg(training.pid, signal.SIGKILL)
    training.communicate()
    until(lambda: gone(follower))
    assert states() == [("KILLED", 3)]

    outputs.train("own-native", started=1_800_000_000)
    sync(outputs.params, "own", scored=False)
    assert states() == [("FINISHED", 2)]
    with connect() as store:
        [run] = store.runs("")
        assert len(store.client.get_metric_history(run.info.run_id, "train_loss")) == 2


@pytest.mark.parametrize("training_too", [True, False])
def test_a_dead_follower_harms_no_training_and_leaves_no_run_running(outputs, training_too):
    training, follower = start(outputs.record(), patience=0)
    until(lambda: states() == [("RUNNING", 3)])
    follower.kill()
    until(lambda: gone(follower))
    if training_too:
        training.kill()
        training.communicate()
    else:
        training.communicate("finish\n")
        assert training.returncode == 0
        outputs.train("own-native")
    sync(outputs.params, "own", scored=False)
    assert states() == [("KILLED", 3) if training_too else ("FINISHED", 2)]

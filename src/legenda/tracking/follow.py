"""The follower of one training: reads its record, each epoch and its end from standard input."""

import json
import sys
import traceback
from contextlib import ExitStack
from dataclasses import dataclass, field
from threading import Event, Thread

from legenda.tracking.live import Record

REFRESH = 2.0  # seconds


@dataclass
class Training:
    record: Record
    curve: list[Record] = field(default_factory=list)
    end: str = "KILLED"  # unless it says otherwise
    over: Event = field(default_factory=Event)

    def listen(self) -> None:
        try:
            for message in map(json.loads, sys.stdin.buffer):
                if isinstance(message, str):
                    self.end = message
                    break
                self.curve.append(message)
        finally:
            self.over.set()


def follow(training: Training) -> None:
    from legenda.tracking import runs
    from legenda.tracking.store import connect

    shown = None
    with ExitStack() as held:
        while True:
            status = training.end if training.over.is_set() else "RUNNING"
            curve = list(training.curve)
            try:
                if shown != (status, curve):
                    with connect() as store:
                        run = runs.training_run(store, training.record)
                        if not runs.is_complete(run):
                            held.enter_context(runs.watch(run))
                            runs.log_curve(store, run, curve)
                            # While it runs, the end time is that of its latest epoch.
                            store.client.set_terminated(run.info.run_id, status)
                    shown = status, curve
            except Exception:  # the server may be back by the next try
                traceback.print_exc(limit=0, chain=False)
                training.over.wait(30 * REFRESH)
            if status != "RUNNING":
                return
            training.over.wait(REFRESH)


def main(patience: float) -> None:
    training = Training(json.loads(sys.stdin.buffer.readline()))
    Thread(target=training.listen, daemon=True).start()
    if not (training.over.wait(patience) and training.end == "FINISHED"):
        follow(training)


if __name__ == "__main__":
    main(float(sys.argv[1]))

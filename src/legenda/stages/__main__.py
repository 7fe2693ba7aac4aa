"""Runs one stage: `python src/legenda/stages STAGE [ARGUMENT...]`."""

import gc
import os
import shlex
import sys
from importlib import import_module
from pathlib import Path

# A queued experiment must run the code beside this file, not the installed package.
sys.path.pop(0)
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from legenda.errors import short_messages
from legenda.params import load_params

with short_messages():
    params = load_params()
    # Not in dvc.yaml, where a new launcher would change the command and so retrain every model.
    trains = sys.argv[1] == "train" or sys.argv[1:3] == ["repeat", "train"]
    if params.launcher and trains and "LOCAL_RANK" not in os.environ:
        command = [*shlex.split(params.launcher), *sys.argv]
        os.execvp(command[0], command)
    gc.disable()  # torch and transformers make a million objects on import, and free none
    stage = import_module(f"legenda.stages.{sys.argv[1].replace('-', '_')}")
    gc.freeze()
    gc.enable()
    stage.run(params, *sys.argv[2:])

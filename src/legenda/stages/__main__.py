"""Runs one stage: `python src/legenda/stages STAGE [ARGUMENT...]`."""

import gc
import sys
from importlib import import_module
from pathlib import Path

# A queued experiment must run the code beside this file, not the installed package.
sys.path[0] = str(Path(__file__).resolve().parents[2])

from legenda.errors import short_messages
from legenda.params import load_params

with short_messages():
    params = load_params()
    gc.disable()  # torch and transformers make a million objects on import, and free none
    stage = import_module(f"legenda.stages.{sys.argv[1].replace('-', '_')}")
    gc.freeze()
    gc.enable()
    stage.run(params, *sys.argv[2:])

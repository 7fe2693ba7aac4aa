"""JSON files, and the folder for state that outlives a stage."""

import json
import os
from pathlib import Path
from typing import Any


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def project_root() -> Path:
    """The user's project, also from the throwaway copy in which DVC runs a queued experiment."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def cache_folder(name: str) -> Path:
    """A folder outside DVC's outputs, which DVC clears before each stage."""
    folder = Path(os.environ.get("LEGENDA_CACHE") or project_root() / ".cache") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder

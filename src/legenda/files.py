"""JSON files, safe writing, and the folder for state that outlives a stage."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """Write a file or folder at the draft path. It becomes `path` only if all goes well."""
    drafts = path.with_name(f".draft-{path.name}")
    shutil.rmtree(drafts, ignore_errors=True)  # a killed process leaves its draft behind
    drafts.mkdir(parents=True)
    try:
        yield drafts / path.name
        (drafts / path.name).replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk's error names no file
        raise
    finally:
        shutil.rmtree(drafts)


def project_root() -> Path:
    """The user's project, also from the throwaway copy in which DVC runs a queued experiment."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def cache_folder(name: str) -> Path:
    """A folder outside DVC's outputs, which DVC clears before each stage."""
    folder = Path(os.environ.get("LEGENDA_CACHE") or project_root() / ".cache") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder

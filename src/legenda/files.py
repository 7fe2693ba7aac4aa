"""JSON files, safe writing, and the folder for state that outlives a stage."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """Write a file or folder at the draft path. It becomes `path` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)


def project_root() -> Path:
    """The user's project, also from the throwaway copy in which DVC runs a queued experiment."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def cache_folder(name: str) -> Path:
    """A folder outside DVC's outputs, which DVC clears before each stage."""
    folder = Path(os.environ.get("LEGENDA_CACHE") or project_root() / ".cache") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder

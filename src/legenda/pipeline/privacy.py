"""Keeping users' data out of git.

`dvc exp run` commits each input of a stage that git does not ignore, and `dvc exp push` sends it.
"""

import re
from os.path import normpath
from pathlib import Path

from legenda.pipeline.params import Params

GITIGNORE = Path(".gitignore")
HEADING = "# Your data, which `dvc exp run` would otherwise commit. `dvc add` shares it."


def keep_out_of_git(params: Params) -> list[Path]:
    """Have git ignore the inputs that lie in the project. Gives those that it did not already."""
    project = Path.cwd()
    inputs = [
        params.data.folder,
        *params.study.outside.values(),
        *params.model.text.values(),
        *params.data.english_files.values(),
    ]
    inputs += [part.path for part in params.demo.values()]
    # DVC follows a link that lies in the project, wherever it leads.
    places = (each for path in inputs for each in (Path(normpath(project / path)), path.resolve()))
    inside = [path for path in places if path.is_relative_to(project)]
    lines = GITIGNORE.read_text(encoding="utf-8").splitlines() if GITIGNORE.exists() else []
    new = [
        path
        for path in dict.fromkeys(path.relative_to(project) for path in inside)
        if not any(_pattern(each) in lines for each in [path, *path.parents])
    ]
    if new:
        lines += [] if HEADING in lines else ["", HEADING]
        GITIGNORE.write_text("\n".join([*lines, *map(_pattern, new), ""]), encoding="utf-8")
    return new


def _pattern(path: Path) -> str:
    return "/" + re.sub(r"([\\*?\[\]!#]| $)", r"\\\1", path.as_posix())

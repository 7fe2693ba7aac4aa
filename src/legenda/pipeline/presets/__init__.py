"""Presets: named sets of values for params.yaml. No other code knows which one was applied."""

import io
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from legenda.core.errors import LegendaError
from legenda.core.files import whole_or_nothing
from legenda.data.read.tables import readable_sources
from legenda.data.settings import ColumnNames
from legenda.pipeline.params import PARAMS, parse_params, read_yaml
from legenda.pipeline.presets.trust import vlm_values

NAMES = ("demo", "cpu", "paper")

Columns = Callable[[str], ColumnNames]  # of a source
Change = tuple[str, Any, Any]  # key, old value, new value


def _yaml() -> YAML:
    """Reads and writes with the comments kept."""
    yaml = YAML()
    yaml.width = 1000
    yaml.representer.add_representer(
        type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _as_param(path: Path, project: Path) -> str:
    """Queued experiments run in another folder, from which "../photos" leads nowhere."""
    path = path.resolve()
    return (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()


def _with_data(
    values: dict[str, Any], folder: Path, project: Path, encoding: str, columns: Columns
) -> dict[str, Any]:
    """The preset's values for a dataset folder in place of its own data."""
    sources = readable_sources(folder, encoding, columns)
    values |= {
        "sources": list(sources),
        "data.folder": _as_param(folder, project),
        "data.hub": {},
        "data.encoding": encoding,
        "data.columns": {source: dict(names) for source, names in sources.items() if names},
        "data.limit": {},
        "data.expect": {},
    }
    if values["demo"].pop("dataset", None):
        values["label"] = "Demo: miniature models that know only drawn scenes"
        values["score.metrics"] = ["cider_d", "bleu4", "rouge_l", "meteor"]
    return values


def _assign(section: Any, name: str, value: Any, key: str) -> Iterator[Change]:
    old = section.get(name)
    if isinstance(old, Mapping) and isinstance(value, Mapping) and set(old) == set(value):
        for inner in value:  # key by key, so that their comments stay
            yield from _assign(old, inner, value[inner], f"{key}.{inner}")
    elif name not in section or old != value:
        section[name] = value
        yield key, old, value


def apply_preset(
    name: str,
    data: Path | None = None,
    path: Path = PARAMS,
    trust_remote_code: bool = False,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    text: Mapping[str, Path] = {},
) -> list[Change]:
    """Rewrite the keys that the preset sets. The file is untouched unless the result is valid."""
    if name not in NAMES:
        raise LegendaError(f"unknown preset '{name}'. Choose from: {', '.join(NAMES)}")
    yaml = _yaml()
    params = read_yaml(path, yaml)
    values = dict(yaml.load(Path(__file__).with_name(f"{name}.yaml")))
    project, before = path.resolve().parent, params.get("data") or {}
    named = dict(before.get("columns") or {})
    # The columns of outside predictions stay, and those of the sources go with their folder.
    same_folder = data and data.resolve() == (project / str(before.get("folder"))).resolve()
    translated = list(before.get("translate") or {})
    dropped = set(params.get("sources", ())).difference(translated if same_folder else ())
    dropped |= set() if same_folder else {f"{source}-text" for source in dropped}
    kept = {key: named[key] for key in named if key not in dropped}
    if data:
        encoding = encoding or before.get("encoding", "utf-8")
        former = named if same_folder else kept
        values = _with_data(values, data, project, encoding, lambda x: columns or former.get(x, {}))
    elif columns or encoding:
        raise LegendaError("--columns and --encoding describe the folder that --data names")
    if (now := kept | values.pop("data.columns", {})) != named:
        values["data.columns"] = now
    # These name sources, so they go with the dataset that has those.
    if same_folder:
        values["sources"] = list(dict.fromkeys([*values["sources"], *translated]))
    else:
        values |= {"data.translate": {}} if translated else {}
        values |= {"budget.images": []} if (params.get("budget") or {}).get("images") else {}
    has_bank, had = values["model.recipe"]["caption_bank"], (params.get("model") or {}).get("text")
    files = dict(had) if had and same_folder and has_bank else {}
    for source, file in text.items():
        if not has_bank:
            raise LegendaError(f"--text is for a caption bank, which the {name} preset lacks")
        if not file.is_file():
            raise LegendaError(f"--text: there is no file {file}")
        files[source] = _as_param(file, project)
    values |= {"model.text": files} if files or had else {}
    values |= vlm_values(name, params.get("vlms") or {}, trust_remote_code)

    changes: list[Change] = []
    for key, value in values.items():
        *parents, last = key.split(".")
        section = params
        for parent in parents:
            section = section.setdefault(parent, {})
        changes += _assign(section, last, value, key)

    written = io.StringIO()
    yaml.dump(params, written)
    parse_params(YAML(typ="safe").load(written.getvalue()))
    with whole_or_nothing(path) as draft:
        draft.write_text(written.getvalue(), encoding="utf-8")
    return changes

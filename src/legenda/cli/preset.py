import json
from pathlib import Path
from typing import Annotated

import typer


def command(
    name: Annotated[str, typer.Argument(metavar="demo|cpu|paper")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A dataset folder, in place of the preset's.")
    ] = None,
) -> None:
    """Rewrite the keys of params.yaml that a preset sets, and print the change."""
    from legenda.presets import apply_preset

    changes = apply_preset(name, data)
    for key, *values in changes:
        old, new = (json.dumps(value, ensure_ascii=False) for value in values)
        print(f"{key}: {old} -> {new}")
    if data and data.resolve().is_relative_to(Path.cwd()):
        print(f"Queued experiments and clones see {data} only after `dvc add {data}`.")
    print("Run `dvc repro` next." if changes else f"params.yaml already holds the {name} preset.")

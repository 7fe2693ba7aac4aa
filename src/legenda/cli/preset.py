import json
from pathlib import Path
from typing import Annotated

import typer


def command(
    name: Annotated[str, typer.Argument(metavar="demo|cpu|paper")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A dataset folder, in place of the preset's.")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="Its columns' names, as in image=foto,caption=texto.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Its encoding, such as cp1252.")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE=FILE", help="Further captions of a source, without photos."),
    ] = None,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Allow the VLMs' code, at today's commits.")
    ] = False,
) -> None:
    """Rewrite the keys of params.yaml that a preset sets, and print the change."""
    from legenda.data.read.columns import parse_columns
    from legenda.pipeline.former import clear_models
    from legenda.pipeline.params import load_params
    from legenda.pipeline.presets import apply_preset
    from legenda.pipeline.presets.trust import ask_for_trust
    from legenda.pipeline.privacy import keep_out_of_git

    changes = apply_preset(
        name,
        data,
        trust_remote_code=trust_remote_code,
        columns=parse_columns(columns),
        encoding=encoding,
        text=dict(map(_source_and_file, text or [])),
    )
    for key, *values in changes:
        old, new = (json.dumps(value, ensure_ascii=False) for value in values)
        print(f"{key}: {old} -> {new}")
    params = load_params()
    if changes:  # or the former preset's models would pass for this one's
        clear_models(params)
    for path in keep_out_of_git(params):
        print(
            f"Git now ignores {path}. Queued experiments and clones see it after `dvc add {path}`."
        )
    ask_for_trust(params, name)
    print("Run `dvc repro` next." if changes else f"params.yaml already holds the {name} preset.")


def _source_and_file(given: str) -> tuple[str, Path]:
    source, _, file = given.partition("=")
    if not file:
        raise typer.BadParameter("name the source too, as in native=more.txt", param_hint="--text")
    return source, Path(file).expanduser()

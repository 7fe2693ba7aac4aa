from pathlib import Path
from typing import Annotated

import typer

from legenda.report.api import explain


def command(
    image: Annotated[Path, typer.Argument(help="A JPEG, PNG or WebP photo.")],
    model: Annotated[str, typer.Option(help="A folder, a hub name or a models:/ URI.")],
    out: Annotated[Path, typer.Option(help="The figure: .png, .pdf, .svg or .jpg.")],
    beams: Annotated[int | None, typer.Option(min=1, help="Default: the model's own.")] = None,
) -> None:
    """Caption a photo, and draw where the model looks for each word."""
    print(explain(model, image, out, beams=beams).caption)

"""An entry under `vlms` in params.yaml."""

from legenda.settings import Settings


class Vlm(Settings):
    checkpoint: str
    prompt: str

"""The systems that params.yaml asks for, and where the pipeline keeps their files."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

from legenda.params import Params

Kind = Literal["model", "baseline", "vlm", "outside"]

IMAGES = Path("data/images")
PINS = Path("data/pins")
VALIDATED = Path("data/validated")
PREDICTIONS = Path("data/predictions")
SCORES = Path("data/scores")


@dataclass(frozen=True)
class System:
    """One set of test captions: a row of the results for each source that it is tested on."""

    name: str
    source: str  # the one whose captions it writes like, or "" when it saw none
    kind: Kind
    lane: str = "study"
    encoder: str = ""
    decoder: str = ""
    seed: int = 0
    mixed: tuple[str, ...] = ()  # all the sources that it learns from, if they are several

    @property
    def trained_on(self) -> str:
        return "+".join(self.mixed) or self.source

    @property
    def style(self) -> str:
        """What tells it from the other systems of the same training."""
        return self.source if self.mixed else ""

    @property
    def key(self) -> str:
        """Unique in its lane, and between the study and your own model."""
        return f"{self.name}-{self.source}" if self.source else self.name

    @property
    def model(self) -> Path:
        return Path("models", self.lane, self.source if self.lane == "own" else self.key)

    @property
    def predictions(self) -> Path:
        """The folder with captions.json and info.json."""
        return PREDICTIONS / self.lane / (self.source if self.lane == "own" else self.key)


def repeats(params: Params) -> dict[str, int]:
    """The lanes that repeat the study, each with its seed."""
    return {f"seed-{seed}": seed for seed in params.study.seeds if seed != params.seed}


def systems(params: Params, lane: str | None = None) -> list[System]:
    """The systems of one lane, or of the study and your own. Never from a folder's listing."""
    study, own, sources = params.study, params.model, params.sources

    def grid(lane: str, seed: int) -> list[System]:
        return [
            System(f"{encoder}-{decoder}", source, "model", lane, encoder, decoder, seed)
            for encoder, decoder, source in product(study.encoders, study.decoders, sources)
        ]

    if lane in repeats(params):
        return grid(lane, repeats(params)[lane])
    mixed = tuple(sources) if own.recipe.all_sources and len(sources) > 1 else ()
    pair = own.encoder, own.decoder
    found = [
        *grid("study", params.seed),
        *(System("own", s, "model", "own", *pair, params.seed, mixed) for s in sources),
        *(System(name, source, "baseline") for name, source in product(study.baselines, sources)),
        *(System(name, "", "vlm") for name in study.vlms),
        *(System(name, "", "outside") for name in study.outside),
    ]
    return [system for system in found if lane in (None, system.lane)]


def system(params: Params, key: str, lane: str | None = None) -> System:
    return {each.key: each for each in systems(params, lane)}[key]

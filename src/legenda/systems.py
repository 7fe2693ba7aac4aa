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
    trained_on: str  # a source, or "" when it saw none
    kind: Kind
    lane: str = "study"
    encoder: str = ""
    decoder: str = ""

    @property
    def key(self) -> str:
        """Unique among all systems."""
        return f"{self.name}-{self.trained_on}" if self.trained_on else self.name

    @property
    def model(self) -> Path:
        return Path("models", self.lane, self.trained_on if self.lane == "own" else self.key)

    @property
    def predictions(self) -> Path:
        """The folder with captions.json and info.json."""
        return PREDICTIONS / self.lane / (self.trained_on if self.lane == "own" else self.key)


def systems(params: Params, lane: str | None = None) -> list[System]:
    """Every system, or those of one lane. Never taken from a folder's listing."""
    study, own, sources = params.study, params.model, params.sources
    found = [
        System(f"{encoder}-{decoder}", source, "model", "study", encoder, decoder)
        for encoder, decoder, source in product(study.encoders, study.decoders, sources)
    ]
    found += [System("own", source, "model", "own", own.encoder, own.decoder) for source in sources]
    found += [
        System(name, source, "baseline") for name, source in product(study.baselines, sources)
    ]
    found += [System(name, "", "vlm") for name in study.vlms]
    found += [System(name, "", "outside") for name in study.outside]
    return [system for system in found if lane in (None, system.lane)]


def system(params: Params, key: str) -> System:
    return {each.key: each for each in systems(params)}[key]

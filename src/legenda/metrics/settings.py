"""The `score` section of params.yaml."""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field, PositiveInt

from legenda.core.settings import Settings
from legenda.metrics.registry import METRICS

Protocol = Literal["default", "paper"]

T = TypeVar("T")


def _each_once(names: list[T]) -> list[T]:
    return list(dict.fromkeys(names))


def _registered(name: str) -> str:
    if name not in METRICS:
        raise ValueError(f"choose from {', '.join(METRICS)}, not {name!r}")
    return name


MetricName = Annotated[str, AfterValidator(_registered)]


def _without_schema(checkpoint: str) -> str:
    """open_clip's users write "hf-hub:name"; here a checkpoint is just a folder or a name."""
    return checkpoint.removeprefix("hf-hub:").removeprefix("local-dir:")


class BertScorer(Settings):
    checkpoint: str
    layer: PositiveInt


class ClipScorer(Settings):
    checkpoint: Annotated[str, AfterValidator(_without_schema)]


class Scoring(Settings):
    metrics: Annotated[list[MetricName], Field(min_length=1), AfterValidator(_each_once)]
    protocols: Annotated[list[Protocol], Field(min_length=1), AfterValidator(_each_once)]
    resamples: int = Field(ge=100, le=100_000)
    bertscore: BertScorer
    clipscore: ClipScorer

    @property
    def leading_protocol(self) -> Protocol:
        return "default" if "default" in self.protocols else "paper"

    @property
    def checkpoints(self) -> dict[str, str]:
        """Of each listed metric that runs a model."""
        with_model = (name for name in self.metrics if METRICS[name].config_file)
        return {name: getattr(self, name).checkpoint for name in with_model}


# The paper's scorers.
BERTIMBAU = BertScorer(checkpoint="neuralmind/bert-base-portuguese-cased", layer=12)
CAPIVARA = ClipScorer(checkpoint="hiaac-nlp/CAPIVARA")

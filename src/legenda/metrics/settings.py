"""The `score` section of params.yaml."""

from typing import Literal

from pydantic import PositiveInt

from legenda.settings import Settings

Metric = Literal["cider_d", "bleu4", "rouge_l", "meteor", "bertscore", "clipscore"]
Protocol = Literal["default", "paper"]


class BertScorer(Settings):
    checkpoint: str
    layer: PositiveInt


class ClipScorer(Settings):
    checkpoint: str


class Scoring(Settings):
    metrics: list[Metric]
    protocols: list[Protocol]
    resamples: PositiveInt
    bertscore: BertScorer
    clipscore: ClipScorer

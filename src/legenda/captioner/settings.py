"""How a model is trained, and how it searches for a caption."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from legenda.settings import Settings


class Recipe(Settings):
    epochs: PositiveInt
    batch_images: PositiveInt
    learning_rate: PositiveFloat
    warmup_steps: NonNegativeInt
    weight_decay: NonNegativeFloat
    max_tokens: int = Field(ge=2, le=256)
    freeze_encoder: bool
    decoder_layers: PositiveInt | None
    cut_vocabulary: bool
    select_by: Literal["cider_d", "rouge_l"]
    validation_beams: int = Field(ge=1, le=50)
    precision: Literal["fp32", "bf16", "fp16"]


class Search(Settings):
    beams: int = Field(ge=1, le=50)
    length_penalty: float = Field(ge=-10, le=10)

"""How a model is trained, and how it searches for a caption."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from legenda.core.checkpoints import optional_file
from legenda.core.errors import LegendaError
from legenda.core.files import read_json, write_json
from legenda.core.settings import Settings

Precision = Literal["fp32", "bf16", "fp16"]
SEARCH_FILE = "search.json"  # in a checkpoint: the search that it was scored by
_BEAM_KEYS = {"beams", "length_penalty"}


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
    precision: Precision | Literal["auto"]
    detach_punctuation: bool = False  # learn "rua ." for "rua.", as the paper's models did
    # The paper has none of these, so each is off unless a recipe names it.
    cross_attention_rate: PositiveFloat = 1.0
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    drop_patches: float = Field(0.0, ge=0, lt=1)
    average_epochs: NonNegativeFloat = 0.0
    all_sources: bool = False
    caption_bank: bool = False  # keep the captions in the checkpoint, for a search by neighbours


class SearchOptions(Settings):
    """The defaults are the paper's search."""

    beams: int = Field(default=5, ge=1, le=50)
    length_penalty: float = Field(default=1.0, ge=-10, le=10)
    samples: int = Field(default=0, ge=0, le=256)  # if any, their consensus replaces beam search
    temperature: float = Field(default=0.7, ge=0.05, le=2)
    # These three shape a consensus, and beam search has no use for them.
    neighbours: int = Field(default=0, ge=0, le=100)  # from the checkpoint's caption bank
    drop_repeats: bool = False
    word_bonus: float = Field(default=0.0, ge=0, le=1)

    def changed(self, **changes: Any) -> Self:
        """A checked copy. None leaves a field as it is, and a key of beam search asks for that."""
        given = {key: value for key, value in changes.items() if value is not None}
        if given.keys() & _BEAM_KEYS:
            given.setdefault("samples", 0)
        return self.parse(self.model_dump() | given)


class Search(SearchOptions):
    """As params.yaml and the commands give it."""

    precision: Precision | None = None

    @property
    def options(self) -> dict[str, Any]:
        """What a loaded captioner takes as keywords."""
        return self.model_dump(exclude={"precision"})

    def as_asked(self, changes: Mapping[str, Any]) -> Self:
        """As `changed`, but a user's key that would have no effect is an error."""
        search, given = self.changed(**changes), {k for k, v in changes.items() if v is not None}
        if search.samples and given & _BEAM_KEYS:
            raise LegendaError("samples take the place of beam search. Give one or the other")
        if "temperature" in given and not search.samples:
            raise LegendaError("a temperature is for samples. Give their number too")
        return search

    @classmethod
    def load(cls, checkpoint: str) -> Self:
        """A checkpoint's own search, or the paper's if it names none."""
        file = optional_file(checkpoint, SEARCH_FILE)
        return cls.parse(read_json(file), file) if file else cls()

    def save(self, folder: Path) -> None:
        (folder / SEARCH_FILE).unlink(missing_ok=True)  # it may be a link to another model's
        write_json(folder / SEARCH_FILE, self.model_dump())


class Generation(SearchOptions):
    """A generation config: a search with the model's own tokens and length limit."""

    start: int
    end: int
    max_tokens: int

    def for_transformers(self) -> dict[str, Any]:
        """The same beam search, as keywords of `generate()`."""
        penalty = {"length_penalty": self.length_penalty} if self.beams > 1 else {}
        return {
            "bos_token_id": self.start,
            "decoder_start_token_id": self.start,
            "eos_token_id": self.end,
            "pad_token_id": self.end,
            "max_new_tokens": self.max_tokens,
            "num_beams": self.beams,
            **penalty,
        }

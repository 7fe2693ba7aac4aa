"""params.yaml as typed objects."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, StringConstraints, model_validator
from ruamel.yaml import YAML, YAMLError

from legenda.baselines.settings import Translator, Vlm
from legenda.captioner.settings import Recipe, Search
from legenda.core.errors import LegendaError
from legenda.core.settings import Name, Settings
from legenda.data.settings import Data
from legenda.metrics.settings import Scoring
from legenda.pipeline.paths import BASELINES, PARAMS, RESERVED, lane_models


class DemoPart(Settings):
    path: Path
    scenes: int = Field(ge=200)


class Study(Settings):
    encoders: list[Name]
    decoders: list[Name]
    recipe: Recipe
    search: Search
    seeds: list[NonNegativeInt]
    vlms: list[Name]
    baselines: list[Literal["consensus", "nearest"]] = Field(min_length=1)
    nearest_encoder: Name
    outside: dict[Name, Path]
    language: Literal["en", "pt"] = "en"
    own_name: str = Field("own", min_length=1, max_length=32)


class Model(Settings):
    encoder: Name
    decoder: Name
    recipe: Recipe
    search: Search
    start_from: Annotated[str, StringConstraints(min_length=1)] | None = None
    text: dict[Name, Path] = Field(default={})  # source -> captions without pictures

    @model_validator(mode="after")
    def _text_is_used(self) -> Self:
        if self.text and not self.recipe.caption_bank:
            raise ValueError("text goes into the caption bank. Set model.recipe.caption_bank: true")
        return self


class Budget(Settings):
    source: Name = "native"
    images: list[NonNegativeInt] = Field(default=[], max_length=30)
    replay: NonNegativeInt = 300  # the other sources' images that a combined model goes over again


class DataWithTranslations(Data):
    translate: dict[Name, Translator] = Field(default={})

    @property
    def english_files(self) -> dict[str, Path]:
        return {source: each.file for source, each in self.translate.items()}


class Params(Settings):
    label: str
    seed: NonNegativeInt
    launcher: str | None
    sources: list[Name] = Field(min_length=1)
    data: DataWithTranslations
    demo: dict[Literal["dataset", "checkpoints"], DemoPart]
    model: Model
    study: Study
    budget: Budget = Budget()
    score: Scoring
    encoders: dict[Name, str]
    decoders: dict[Name, str]
    vlms: dict[Name, Vlm]

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        study = self.study
        _choose("model.encoder", [self.model.encoder], self.encoders)
        _choose("model.decoder", [self.model.decoder], self.decoders)
        _choose("study.encoders", study.encoders, self.encoders)
        _choose("study.decoders", study.decoders, self.decoders)
        _choose("study.nearest_encoder", [study.nearest_encoder], self.encoders)
        _choose("study.vlms", study.vlms, self.vlms)
        _choose("data.translate", self.data.translate, self.sources)
        _choose("model.text", self.model.text, self.sources)
        for key, section in (("model", self.model), ("study", study)):
            if section.search.neighbours and not section.recipe.caption_bank:
                raise ValueError(f"{key}.search.neighbours needs {key}.recipe.caption_bank: true")
        _distinct("sources", self.sources)
        _distinct("study.seeds", map(str, study.seeds))
        if study.seeds and not (study.encoders and study.decoders):
            raise ValueError(
                "study.seeds: the study has no models to repeat. For your own model alone, use"
                " `dvc exp run own -S seed=1`"
            )
        if study.recipe.all_sources:
            raise ValueError("study.recipe.all_sources: the study compares models of one source")
        pairs = [f"{encoder}-{decoder}" for encoder in study.encoders for decoder in study.decoders]
        _distinct("study", ["own", "human", *pairs, *study.baselines, *study.vlms, *study.outside])
        _distinct(
            "study.own_name",
            [study.own_name, *pairs, *study.baselines, *study.vlms, *study.outside],
        )
        return self

    @model_validator(mode="after")
    def _budget_can_be_studied(self) -> Self:
        if images := self.budget.images:
            _choose("budget.source", [self.budget.source], self.sources)
            _distinct("budget.images", map(str, images))
            if 0 in images and len(self.sources) == 1:
                raise ValueError("budget.images: with 0, and no other source, nothing is learned")
        return self

    @model_validator(mode="after")
    def _parent_outlives_the_training(self) -> Self:
        parent = Path(self.model.start_from or ".").resolve()
        repeats = (lane_models(f"{own}seed-{n}") for n in self.study.seeds for own in ("", "own-"))
        if any(parent.is_relative_to(output.resolve()) for output in (*RESERVED, *repeats)):
            raise ValueError(
                f"model.start_from: the pipeline replaces {self.model.start_from}. Name its"
                " version, as in models:/legenda/3, or copy the folder to models/pretrained/"
            )
        return self

    @model_validator(mode="after")
    def _miniatures_score_only_the_demo(self) -> Self:
        drawn = self.demo.get("dataset")
        if drawn and drawn.path == self.data.folder and not self.data.hub:
            return self
        for metric, checkpoint in self.score.checkpoints.items():
            if self.is_miniature(checkpoint):
                raise ValueError(
                    f"score.{metric}.checkpoint is the demo's miniature, which knows only drawn"
                    f" scenes. Name a real checkpoint, or take {metric} out of score.metrics"
                )
        return self

    @model_validator(mode="after")
    def _inputs_lie_apart_from_outputs(self) -> Self:
        inputs = {"data.folder": self.data.folder}
        inputs |= {f"study.outside.{name}": file for name, file in self.study.outside.items()}
        inputs |= {f"data.translate.{name}": file for name, file in self.data.english_files.items()}
        inputs |= {f"model.text.{name}": file for name, file in self.model.text.items()}
        outputs = [*RESERVED, *(BASELINES / name / "captions.json" for name in self.study.outside)]
        for (key, path), output in product(inputs.items(), outputs):
            here, there = path.resolve(), output.resolve()
            if here.is_relative_to(there) or there.is_relative_to(here):
                raise ValueError(
                    f"{key}: {path} overlaps {output}, which the pipeline writes."
                    " Move your files to a folder of their own, such as data/mine"
                )
        return self

    def is_miniature(self, checkpoint: str) -> bool:
        """Whether the demo stage builds this checkpoint."""
        built = self.demo.get("checkpoints")
        return built is not None and Path(checkpoint).is_relative_to(built.path)


def _choose(key: str, names: Iterable[str], choices: Iterable[str]) -> None:
    for name in names:
        if name not in choices:
            raise ValueError(f"{key}: unknown name '{name}'. Choose from: {', '.join(choices)}")


def _distinct(key: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{key}: '{name}' is named {count} times")


def parse_params(values: object) -> Params:
    return Params.parse(values, PARAMS)


def read_yaml(path: Path, yaml: YAML) -> Any:
    try:
        return yaml.load(path)
    except FileNotFoundError:
        raise LegendaError(f"there is no {path} here. Run this in a study's folder") from None
    except YAMLError as error:
        raise LegendaError(f"{path} is not valid YAML: {error}") from None


def read_params(path: Path = PARAMS) -> Any:
    return read_yaml(path, YAML(typ="safe"))


def load_params(path: Path = PARAMS) -> Params:
    return parse_params(read_params(path))

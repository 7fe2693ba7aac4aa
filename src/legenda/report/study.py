"""Everything that a study has made, as the report is given it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from legenda.core.records import Predictions, SystemId
from legenda.data.images import ImageStore
from legenda.data.statistics import CorpusSummary
from legenda.metrics.results import Result
from legenda.metrics.settings import Scoring
from legenda.report.rows import TextCaptions
from legenda.report.wording import say


@dataclass(frozen=True)
class AttentionFigure:
    file: Path
    source: str  # that the model was trained on
    image: str
    caption: str


@dataclass(frozen=True)
class Study:
    data_label: str
    seed: int
    scoring: Scoring
    images: ImageStore
    image_ids: list[str]
    references: dict[str, list[list[str]]]  # source -> each test image's captions, if any
    predictions: dict[SystemId, Predictions]  # in the order of the tables
    checkpoints: dict[SystemId, tuple[str, ...]]  # a model's encoder and decoder, or a VLM's own
    encoders: dict[str, str]  # a system's name -> its image encoder's checkpoint, where known
    text_captions: TextCaptions  # of the budget study's models too
    results: list[Result]  # of the systems and the human row, on each source, by each protocol
    repeats: dict[int, list[Result]]  # the results under each further seed
    summary: CorpusSummary
    summary_figures: list[Path]
    attention: list[AttentionFigure]
    budget: list[Result]  # of the budget study's models, on its source
    seen_by_parent: dict[str, int]  # split -> its images that the own model's parent trained on

    @property
    def sources(self) -> list[str]:
        return list(self.references)

    @property
    def systems(self) -> list[SystemId]:
        return list(self.predictions)

    @property
    def protocol(self) -> str:
        """The one that the report leads with."""
        return self.scoring.leading_protocol

    @property
    def label(self) -> str:
        remark = say("scored by the paper protocol") if self.protocol == "paper" else ""
        return "; ".join(filter(None, [self.data_label, remark]))

    def captions(self, system: SystemId) -> list[str]:
        """In the order of image_ids."""
        by_image = self.predictions[system].by_image
        return [by_image[image].caption for image in self.image_ids]

    def pooled_references(self, image: int) -> list[str]:
        return [text for source in self.references.values() for text in source[image]]

    def result(self, system: SystemId, source: str) -> Result:
        """With its scores unrounded, unlike a row."""
        return self._leading[system, source]

    def per_image(self, system: SystemId, source: str, metric: str) -> np.ndarray:
        """In the order of image_ids, with NaN where the source has no references."""
        result = self.result(system, source)
        return result.spread(result.per_image(metric), self.image_ids)

    @cached_property
    def _leading(self) -> dict[tuple[SystemId, str], Result]:
        return {(r.id, r.tested_on): r for r in self.results if r.protocol == self.protocol}

    @cached_property
    def rows(self) -> list[Result]:
        return self.rows_for(self.protocol)

    def rows_for(self, protocol: str) -> list[Result]:
        """Each system on each source, then the human row."""
        places = {system: n for n, system in enumerate(self.systems)}
        rows = _as_rows(self.results, protocol)
        return sorted(
            rows, key=lambda r: (places.get(r.id, len(places)), self.sources.index(r.tested_on))
        )

    @property
    def seeds(self) -> dict[int, list[Result]]:
        """The rows of the models that were repeated, under each seed, the report's own first."""
        repeats = {seed: _as_rows(each, self.protocol) for seed, each in self.repeats.items()}
        repeated = {row.key for rows in repeats.values() for row in rows}
        return {self.seed: [row for row in self.rows if row.key in repeated]} | repeats


def _as_rows(results: Iterable[Result], protocol: str) -> list[Result]:
    """Rounded as they are printed, so that a reader's arithmetic agrees with the report's."""
    return [
        replace(result, scores={name: round(score, 2) for name, score in result.scores.items()})
        for result in results
        if result.protocol == protocol and result.id.counts_on(result.tested_on)
    ]

"""What a table must say for its numbers to be read fairly: CLIP-Score's scorer, and extra text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from legenda.core.checkpoints import split_revision
from legenda.core.records import SystemId
from legenda.metrics.registry import TITLES
from legenda.metrics.settings import CAPIVARA
from legenda.report.rows import TextCaptions, full_name, learner, system_name
from legenda.report.table import Cell, Marked, Number, Panel, Table
from legenda.report.wording import in_words, say

MARK = "‡"


def _family(checkpoint: str) -> str | None:
    """By name alone: google/siglip2-base-patch16-224 and timm/ViT-B-16-SigLIP2 are one model."""
    name = split_revision(checkpoint)[0].rstrip("/").rpartition("/")[2]
    found = re.search("siglip2|siglip|clip", name.lower())
    return found[0] if found else None


@dataclass(frozen=True)
class Caveats:
    text_captions: TextCaptions
    scorer: str = ""  # CLIP-Score's checkpoint, which a bare results table does not name
    encoders: Mapping[str, str] = field(default_factory=dict)  # a system's name -> a checkpoint

    def clip_note(self, systems: Iterable[SystemId]) -> str:
        if split_revision(self.scorer)[0] == CAPIVARA.checkpoint:
            scale = say(
                "CLIP-Score is by {scorer}, as in the paper, on that scorer's own scale: it can't"
                " be set beside another scorer's, such as CLIP's.",
                scorer=self.scorer,
            )
        elif self.scorer:
            scale = say(
                "CLIP-Score is by {scorer}, on that scorer's own scale: it can't be set beside"
                " CLIP's, the paper's or any other scorer's.",
                scorer=self.scorer,
            )
        else:
            scale = say(
                "CLIP-Score is on its scorer's own scale: it can't be set beside another scorer's."
            )
        note = f"{scale} " + say(
            "It favours a model that shares the scorer's image encoder, or whose captions the"
            " scorer chose."
        )
        family = _family(self.scorer)
        akin = [x for x in systems if family and family == _family(self.encoders.get(x.name, ""))]
        if names := dict.fromkeys(map(system_name, akin)):
            note += " " + say(
                "By the checkpoints' names, the encoder of {systems} is of the scorer's family.",
                systems=in_words(names),
            )
        return note

    def text_note(self, systems: Iterable[SystemId]) -> str:
        """Empty if none of them saw captions without photos."""
        by_count: dict[int, set[str]] = defaultdict(set)
        for each in systems:
            if count := self.text_captions.get(learner(each)):
                by_count[count].add(full_name(replace(each, style="")))
        return " ".join(
            say(
                "The training of {systems} was also given {n} captions without photos.",
                systems=in_words(sorted(names)),
                n=Number(count, 0),
            )
            for count, names in by_count.items()
        )

    def added_to(self, table: Table) -> Table:
        systems = [each for panel in table.panels for row in panel.systems for each in row]
        notes = [table.note]
        if text := self.text_note(systems):
            notes.append(f"{MARK} {text}")
        if TITLES["clipscore"] in table.columns:
            notes.append(self.clip_note(systems))
        return replace(table, note=" ".join(notes), panels=list(map(self._marked, table.panels)))

    def _marked(self, panel: Panel) -> Panel:
        def line(row: list[Cell], systems: Sequence[SystemId]) -> list[Cell]:
            if not any(self.text_captions.get(learner(each)) for each in systems):
                return row
            first, *rest = row
            if isinstance(first, Number):
                return [replace(first, mark=MARK), *rest]
            return [Marked(str(first), MARK), *rest]

        if not panel.systems:
            return panel
        pairs = zip(panel.rows, panel.systems, strict=True)
        return replace(panel, rows=[line(*pair) for pair in pairs])

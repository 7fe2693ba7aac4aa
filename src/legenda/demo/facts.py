"""Scenes as the targets that the miniature models learn to give."""

from collections.abc import Sequence

import numpy as np
import torch

from legenda.demo.scenes import (
    FURS,
    PAINTS,
    PLACES,
    PROPS,
    SIDES,
    SIZE,
    STEP,
    SUBJECTS,
    Scene,
    Thing,
)

CHOICES: dict[str, Sequence[object]] = {
    "place": PLACES,
    "subject": list(SUBJECTS),
    "subject colour": PAINTS + FURS,
    "count": (1, 2),
    "running": (False, True),
    "prop": list(PROPS),
    "prop colour": (*PAINTS, "verde"),
    "side": SIDES,
}
FACTS = [(topic, choice) for topic, choices in CHOICES.items() for choice in choices]


def _facts_of(scene: Scene, thing: Thing) -> list[int]:
    told: dict[str, object]
    if thing is scene.prop:
        told = {"prop": thing.noun, "prop colour": thing.colour, "side": scene.side}
    else:
        told = {"subject": thing.noun, "subject colour": thing.colour}
        told |= {"count": len(scene.subjects), "running": scene.running}
    return [FACTS.index(fact) for fact in told.items()]


def cell_facts(scenes: Sequence[Scene], side: int) -> torch.Tensor:
    """[scenes, side * side, facts]: 1 for the place, and for the thing at each cell's centre."""
    centres = (np.arange(side) + 0.5) * SIZE / side
    facts = np.zeros((len(scenes), side, side, len(FACTS)), np.float32)
    for cells, scene in zip(facts, scenes, strict=True):
        cells[..., FACTS.index(("place", scene.place))] = 1
        for thing in scene.things:
            left, top, right, bottom = centres.searchsorted(thing.box)
            cells[top:bottom, left:right, _facts_of(scene, thing)] = 1
    return torch.from_numpy(facts).flatten(1, 2)


def scene_facts(scenes: Sequence[Scene]) -> torch.Tensor:
    """[scenes, facts]: 1 for what is true anywhere in the scene."""
    return cell_facts(scenes, SIZE // STEP).amax(1)

"""The demo's seven checkpoint folders."""

from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

import torch
from transformers.utils import logging

from legenda.demo import decoders, encoders
from legenda.demo.captions import STYLES, caption
from legenda.demo.scenes import invent_scenes

NAMES = ("vit", "swin", "deit", "bertimbau", "distilbertimbau", "gportuguese2", "clip")


def write_checkpoints(folder: Path, count: int, names: Iterable[str] = NAMES) -> None:
    """Pretrains each miniature by one pass over `count` scenes, none of them the dataset's."""
    scenes = invent_scenes(count, seed="pretraining")
    random, styles = Random("pretraining"), list(STYLES.values())
    captions = [caption(scene, random.choice(styles), random) for scene in scenes]

    def build_clip(path: Path) -> None:
        from legenda.demo import clip  # open_clip takes seconds to import

        clip.build_clip(path, scenes, captions)

    builders: dict[str, Callable[[Path], None]] = {
        "vit": lambda path: encoders.build_vit(path, scenes),
        "swin": lambda path: encoders.build_swin(path, scenes),
        "deit": lambda path: encoders.build_deit(path, scenes),
        "bertimbau": lambda path: decoders.build_bertimbau(path, scenes, captions),
        "distilbertimbau": lambda path: decoders.build_distilbertimbau(path, captions),
        "gportuguese2": lambda path: decoders.build_gportuguese2(path, captions),
        "clip": build_clip,
    }
    logging.disable_progress_bar()  # one for each saved file
    # One thread gives the same bytes on any number of cores. With operations this small, more
    # threads also stall on each other as soon as the machine is busy.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for name in names:
            torch.manual_seed(NAMES.index(name))
            builders[name](folder / name)
    finally:
        torch.set_num_threads(threads)

"""The demo's dataset folder."""

from pathlib import Path
from random import Random

from legenda.demo.captions import STYLES, describe
from legenda.demo.drawing import draw
from legenda.demo.scenes import Scene, invent_scenes


def dataset_scenes(count: int) -> dict[str, Scene]:
    """Image id -> what that image shows, with every thing's noun and box."""
    scenes = invent_scenes(count, seed="dataset")
    return {f"scene-{number:05}.png": scene for number, scene in enumerate(scenes)}


def write_dataset(folder: Path, count: int) -> None:
    scenes = dataset_scenes(count)
    for part in ("images", "captions", "splits"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for image_id, scene in scenes.items():
        draw(scene).save(folder / "images" / image_id)

    for source, style in STYLES.items():
        random = Random(source)
        rows = [
            f"{image_id}#{number}\t{caption}"
            for image_id, scene in scenes.items()
            for number, caption in enumerate(describe(scene, style, random))
        ]
        _write_lines(folder / "captions" / f"{source}.token", rows)

    ids, tenth = list(scenes), count // 10
    splits = {"train": ids[: -2 * tenth], "val": ids[-2 * tenth : -tenth], "test": ids[-tenth:]}
    for split, members in splits.items():
        _write_lines(folder / "splits" / f"{split}.txt", members)


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")

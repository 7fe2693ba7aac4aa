"""Pixels and frozen features: computed once an image, then read from disk a batch at a time."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from tqdm import tqdm

from legenda.captioner.encoder import Encoder
from legenda.core.batching import batched
from legenda.core.code import code_digest
from legenda.core.errors import LegendaError
from legenda.core.files import cache_folder
from legenda.core.hashing import bytes_digest, digest
from legenda.core.loading import best_device, training_precision
from legenda.data.images import ImageStore

SHA256_BYTES = 32
ENTRY_BYTES = 2 * SHA256_BYTES  # in the index: the hash of the image, then that of its row

# The keys hash the very weights and settings that were loaded, so these can't change a row.
_INERT = ("legenda.core.files", "legenda.core.hashing", "legenda.core.loading")
# These say how a checkpoint was saved, or what its classifier calls things.
_INERT_CONFIG = {"_name_or_path", "architectures", "dtype", "id2label", "label2id"}


class TensorCache:
    """One tensor, shaped as `like`, for each image. Entry n of the index describes row n.

    Rows are found by the hash of the image's bytes, so every dataset, source and experiment
    shares them.
    """

    def __init__(self, folder: Path, images: ImageStore, like: Tensor) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.images, self.like = folder, images, like
        self._slots: dict[str, int] = {}

    def fill(
        self, ids: Sequence[str], compute: Callable[[Sequence[str]], Tensor], batch_size: int
    ) -> Self:
        """Compute the rows of these images that are missing, or that differ from their hashes."""
        for name in ("index", "rows"):
            (self.folder / name).touch()
        size, title = self.like.nbytes, self.folder.parent.name
        with (
            FileLock(self.folder / "lock"),
            (self.folder / "index").open("r+b") as index,
            (self.folder / "rows").open("r+b") as rows,
        ):
            stored, count = {}, 0
            while len(entry := index.read(ENTRY_BYTES)) == ENTRY_BYTES:
                key = entry[:SHA256_BYTES].hex()
                self._slots[key], stored[key] = count, entry[SHA256_BYTES:].hex()
                count += 1

            wanted, missing = {self.images.digest(image): image for image in ids}, []
            for key in tqdm(wanted, f"checking {title}", delay=2, leave=False):
                if key in stored:
                    rows.seek(self._slots[key] * size)
                    if bytes_digest(rows.read(size)) == stored[key]:
                        continue
                else:
                    self._slots[key] = count
                    count += 1
                missing.append(key)

            for keys in tqdm(list(batched(missing, batch_size)), title, disable=not missing):
                computed = compute([wanted[key] for key in keys]).contiguous().numpy()
                for key, row in zip(keys, computed, strict=True):
                    rows.seek(self._slots[key] * size)
                    rows.write(row.data)
                    index.seek(self._slots[key] * ENTRY_BYTES)
                    index.write(bytes.fromhex(key + bytes_digest(row.data)))
        return self

    def __getitem__(self, ids: Sequence[str]) -> Tensor:
        # Read, not mapped: mapped pages would count as memory, and grow with the dataset.
        pinned = torch.cuda.is_available()  # so that it goes to the GPU with no further copy
        batch = torch.empty(len(ids), *self.like.shape, dtype=self.like.dtype, pin_memory=pinned)
        with (self.folder / "rows").open("rb", buffering=0) as rows:
            for image, row in zip(ids, batch.numpy(), strict=True):
                rows.seek(self._slots[self.images.digest(image)] * row.nbytes)
                if rows.readinto(row.data) != row.nbytes:
                    raise LegendaError(f"{rows.name} was cut short while in use. Run again")
        return batch


def pixels_key(encoder: Encoder) -> str:
    return digest([code_digest(__name__, *_INERT), encoder.processor.to_json_string()])


def features_key(encoder: Encoder) -> str:
    """Changes whenever the features could, but not when the encoder is saved in another folder."""
    config = json.loads(encoder.model.config.to_json_string(use_diff=False))
    settings = {key: value for key, value in config.items() if key not in _INERT_CONFIG}
    weights = [
        bytes_digest(weight.detach().cpu().contiguous().numpy().data)
        for name, weight in encoder.model.named_parameters()
        if "pooler." not in name  # unused, and random where the checkpoint has none
    ]
    return digest([pixels_key(encoder), settings, weights])


def read_pixels(encoder: Encoder, images: ImageStore, ids: Sequence[str]) -> Tensor:
    return torch.cat(list(encoder.read(ids, images.open)))


def pixel_rows(encoder: Encoder, images: ImageStore, ids: Sequence[str]) -> TensorCache:
    folder = cache_folder("pixels") / pixels_key(encoder)
    cache = TensorCache(folder, images, encoder.blank_pixels()[0])
    return cache.fill(ids, lambda chosen: read_pixels(encoder, images, chosen), 128)


@torch.no_grad()
def feature_rows(
    encoder: Encoder, images: ImageStore, ids: Sequence[str], precision: str = "fp32"
) -> TensorCache:
    """In fp32, but for a CPU that trains in bf16: there the features are most of the work."""
    in_bf16 = encoder.model.device.type == "cpu" and training_precision(precision) == "bf16"

    def compute(chosen: Sequence[str]) -> Tensor:
        pixels = read_pixels(encoder, images, chosen)
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
            return encoder(pixels).float().cpu()

    encoder.model.eval()
    folder = cache_folder("features") / (features_key(encoder) + "-bf16" * in_bf16)
    cache = TensorCache(folder, images, encoder(encoder.blank_pixels())[0].cpu())
    return cache.fill(ids, compute, encoder.batch_size)


def mean_features(
    checkpoint: str, images: ImageStore, ids: Sequence[str], precision: str = "fp32"
) -> np.ndarray:
    """[images, width]: the mean of each image's features."""
    encoder = Encoder.pretrained(checkpoint)
    encoder.model.to(best_device())
    rows = feature_rows(encoder, images, ids, precision)
    return np.stack([rows[[image]][0].mean(0).numpy() for image in ids])

"""Two floors that any captioner should clear. Both only repeat training captions."""

from collections.abc import Sequence

import numpy as np

from legenda.metrics.lexical import consensus, fit_frequencies

BLOCK = 256  # test images compared at a time, which bounds the memory


def consensus_caption(captions: Sequence[list[str]]) -> str:
    """Of every training image's captions, the one that agrees most with all the others."""
    pooled = [caption for own in captions for caption in own]
    return pooled[consensus(pooled, fit_frequencies(captions))]


def nearest_captions(
    test: np.ndarray, train: np.ndarray, captions: Sequence[list[str]]
) -> list[str]:
    """For each test image, the most consensual caption of the closest training image.

    test and train are [images, width] features; captions holds those of each training image.
    """
    # A test image's own length scales its whole row, so it can't change which cosine is largest.
    train = train / np.linalg.norm(train, axis=1, keepdims=True).clip(1e-12)
    frequencies = fit_frequencies(captions)
    return [
        captions[nearest][consensus(captions[nearest], frequencies)]
        for start in range(0, len(test), BLOCK)
        for nearest in (test[start : start + BLOCK] @ train.T).argmax(1)
    ]

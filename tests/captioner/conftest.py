import io
from functools import cache

import pytest
from tiny_models import CAPTIONS, picture, write_checkpoint

from legenda.data.images import ImageStore, pack_images


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny("swin") is the folder of a random miniature Swin."""
    return cache(lambda kind: write_checkpoint(tmp_path_factory.mktemp(kind), kind))


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    def png(seed):
        file = io.BytesIO()
        picture(seed).save(file, "PNG")
        return file.getvalue()

    folder = tmp_path_factory.mktemp("images")
    pack_images(((f"{seed}.png", png(seed)) for seed in range(12)), folder)
    return ImageStore(folder)


@pytest.fixture(scope="session")
def split():
    return {f"{seed}.png": [caption] for seed, caption in enumerate(CAPTIONS)}

from functools import cache

import pytest
import torch
from tiny_models import CAPTIONS, picture, write_checkpoint

from legenda.api import export
from legenda.captioner.decoding.consensus import save_frequencies
from legenda.captioner.model import Captioner
from legenda.captioner.settings import Search
from legenda.captioner.train.banking import BankMaker
from legenda.captioner.train.sources import SourceSplits, TokenisedSource
from legenda.metrics.lexical import fit_frequencies


def _save_bank(captioner, encoder, folder):
    train = {str(n): [text] for n, text in enumerate(CAPTIONS)}
    source = TokenisedSource(SourceSplits("native", train, train), captioner.vocabulary, 60)

    def pooled(ids):
        pixels = captioner.encoder.pixels([picture(int(n)) for n in ids])
        return captioner.pooled(captioner.features(pixels))

    BankMaker([source], encoder, "fp32").bank(source, pooled).save(folder)
    Search(samples=6, temperature=0.6, neighbours=2, drop_repeats=True).save(folder)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """checkpoint("vit", "bert") is a random pair whose captions vary in words and in length."""

    @cache
    def build(encoder, decoder, with_bank=False):
        folder = tmp_path_factory.mktemp(f"{encoder}-{decoder}")
        parts = (write_checkpoint(folder / kind, kind) for kind in (encoder, decoder))
        captioner = Captioner.join(*parts, max_tokens=12, cut_to=CAPTIONS, styles=["native"])
        captioner.set_style("native")
        for name, weight in captioner.model.named_parameters():
            if name.startswith("encoder."):  # biases start at 0, where a lost one would not show
                weight.data += 0.03 * torch.randn_like(weight)
            elif weight.ndim == 2:
                weight.data.normal_(std=0.25)
        captioner.model.decoder.get_output_embeddings().weight.data[captioner.generation.end] *= 2
        captioner.save(folder / "model")
        save_frequencies(fit_frequencies([text] for text in CAPTIONS), folder / "model")
        Search(samples=6, temperature=0.6).save(folder / "model")
        if with_bank:
            _save_bank(captioner, str(folder / encoder), folder / "model")
        return folder / "model"

    return build


@pytest.fixture(scope="session")
def exported(checkpoint, tmp_path_factory):
    @cache
    def build(encoder, decoder):
        export(checkpoint(encoder, decoder), folder := tmp_path_factory.mktemp("export"))
        return folder

    return build


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(12):
        picture(seed, (40 + 7 * seed, 70)).save(folder / f"{seed:02}.jpg")
    return folder

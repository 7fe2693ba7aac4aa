"""Learning from captions without pictures."""

from collections import Counter

import pytest
import torch
from tiny_models import CAPTIONS, recipe

from legenda.captioner.train import sources as module
from legenda.captioner.train.loop import Trainer, build
from legenda.captioner.train.sources import SourceSplits, with_learnable_text
from legenda.captioner.train.text_only import lessons, text_steps_before

UNSEEN = "xyz na praia."
TEXT = {f"t{n}": [UNSEEN, CAPTIONS[n % 4], CAPTIONS[3]] for n in range(20)}


def trainer(tiny, images, split, encoder="siglip", **changes):
    plan = recipe(freeze_encoder=True, cut_vocabulary=True, batch_images=2, **changes)
    sources = [SourceSplits("native", split, split, TEXT)]
    captioner = build(tiny(encoder), tiny("bert"), plan, sources, 0)
    return Trainer(captioner, images, sources, plan, 0, encoder=tiny(encoder))


@pytest.mark.parametrize("encoder", ["siglip", "swin"])
def test_the_decoder_learns_words_that_no_picture_has(tiny, images, split, encoder):
    def loss(passes):
        run = trainer(tiny, images, split, encoder, text_passes=passes, learning_rate=0.01)
        run.fit()
        packed = run.captioner.pack([run.captioner.vocabulary.encode([UNSEEN], 60)])
        return run.captioner.loss(run.inputs[["0.png"]], packed).item()

    assert loss(6) < loss(0) / 2


def test_a_resumed_training_with_text_ends_with_the_same_weights(tiny, images, split, tmp_path):
    whole = trainer(tiny, images, split)
    whole.fit()

    def kill(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer(tiny, images, split).fit(tmp_path / "state", kill)
    resumed = trainer(tiny, images, split)
    resumed.fit(tmp_path / "state")
    assert torch.equal(resumed.step.optimiser.result, whole.step.optimiser.result)
    assert resumed.step.optimiser.steps == 2 * 2 + len(whole.text_batches) == 8


@pytest.mark.parametrize("passes", [0, 0.5, 1, 2.5])
def test_lessons_go_over_each_caption_as_often_as_asked(passes):
    tokens = [[[entry, n] for n in range(4)] for entry in range(10)]
    found = lessons(tokens, passes, 0)
    assert all(ids[0] == entry for entry, captions in found for ids in captions)
    uses = Counter(tuple(ids) for _, captions in found for ids in captions)
    assert uses.total() == 40 * passes
    assert all(abs(count - passes) < 1 for count in uses.values())


def test_text_comes_early_and_the_last_step_is_of_pictures():
    due = [text_steps_before(step, 100, 50) for step in range(-1, 100)]
    assert (due[0], due[25], due[-1]) == (0, 25, 50)


def test_text_that_is_too_long_or_too_rare_is_left_out(tiny, split, monkeypatch):
    text = {"a": ["Dois cães correm.", "xyz correm."], "b": ["cães " * 70], "c": ["猫"]}
    sources = [SourceSplits("native", split, split, text)]
    assert with_learnable_text(sources, tiny("bert"), 60)[0].text == {"a": text["a"]}
    monkeypatch.setattr(module, "CAPTIONS_A_USE", 2)
    assert with_learnable_text(sources, tiny("bert"), 60)[0].text == {"a": text["a"][:1]}

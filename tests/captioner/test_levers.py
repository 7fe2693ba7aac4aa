"""What a recipe may add to the paper's."""

import pytest
import torch
from tiny_models import CAPTIONS, recipe

from legenda.captioner.decoding.consensus import save_frequencies
from legenda.captioner.encoder import Encoder
from legenda.captioner.inputs import feature_rows
from legenda.captioner.model import Captioner
from legenda.captioner.train.loop import build
from legenda.captioner.train.step import TrainStep
from legenda.core.errors import LegendaError
from legenda.core.loading import training_precision
from legenda.metrics.lexical import fit_frequencies


def one_step(tiny, **changes):
    """The loss, what the decoder saw, and how far each weight moved."""
    plan = recipe(freeze_encoder=True, weight_decay=0, **changes)
    captioner, seen = build(tiny("swin"), tiny("bert"), plan, [], 0), []
    before = {name: w.clone() for name, w in captioner.model.named_parameters()}
    loss, train_step = captioner.loss, TrainStep(captioner, plan)
    captioner.loss = lambda features, *rest: seen.append(features) or loss(features, *rest)
    captioner.model.train()
    captioner.model.decoder.eval()
    features = torch.arange(16.0).view(1, 16, 1).repeat(2, 1, 48) / 16
    value = train_step.backward(
        features, [[ids] for ids in captioner.vocabulary.encode(CAPTIONS[:2], 9)]
    )
    train_step.update(0.001)
    moves = {n: (w - before[n]).abs().max().item() for n, w in captioner.model.named_parameters()}
    return value, seen[0], moves


def test_only_the_weights_that_join_the_models_get_the_higher_rate(tiny):
    moves = one_step(tiny, cross_attention_rate=5)[2]
    fast = {name for name, move in moves.items() if move > 0.002}
    assert {"enc_to_dec_proj.weight"} < fast
    assert all("crossattention" in name or "enc_to_dec" in name for name in fast)
    assert max(moves.values()) == pytest.approx(0.005, rel=0.01)


def test_each_image_drops_patches_of_its_own(tiny):
    first, second = (set(image[:, 0].tolist()) for image in one_step(tiny, drop_patches=0.25)[1])
    assert len(first) == len(second) == 12
    assert first != second


def test_smoothing_mixes_in_the_loss_of_a_uniform_target(tiny):
    none, some, more = (one_step(tiny, label_smoothing=x)[0].item() for x in (0, 0.3, 0.6))
    assert some != pytest.approx(none, abs=1e-4)
    assert more - some == pytest.approx(some - none, abs=1e-5)


def test_a_consensus_needs_the_checkpoints_frequencies_and_not_its_batch(
    tiny, images, split, tmp_path
):
    Captioner.join(tiny("vit"), tiny("bert"), max_tokens=6).save(tmp_path)
    pictures = [images.open(image) for image in split]
    for damaged in ('{"documents": 3, "id', "[]", ""):  # the first round has no file at all
        with pytest.raises(LegendaError, match=r"has no ngrams\.json"):
            Captioner.load(tmp_path).caption(pictures, samples=4)
        (tmp_path / "ngrams.json").write_text(damaged)

    frequencies = fit_frequencies([CAPTIONS[:2], CAPTIONS[1:], CAPTIONS[:1]])
    save_frequencies(frequencies, tmp_path)
    captioner = Captioner.load(tmp_path)
    assert captioner.consensus.frequencies == frequencies
    together = captioner.caption(pictures, samples=8)
    assert together == [captioner.caption([each], samples=8)[0] for each in pictures]


@pytest.mark.parametrize(("has", "chosen"), [({}, "fp32"), ({"avx512_bf16": True}, "bf16")])
def test_auto_is_bf16_only_on_a_cpu_that_has_it(monkeypatch, has, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: has, raising=False)
    assert (training_precision("auto"), training_precision("fp16")) == (chosen, "fp16")


def test_a_step_and_features_in_bf16_are_near_those_in_fp32(tiny, images):
    exact, rough = (one_step(tiny, precision=each)[0].item() for each in ("fp32", "bf16"))
    assert rough == pytest.approx(exact, rel=0.01)
    encoder = Encoder.pretrained(tiny("swin"))
    rough, exact = (
        feature_rows(encoder, images, images.ids, x)[images.ids] for x in ("bf16", "fp32")
    )
    assert not torch.equal(rough, exact)
    assert torch.cosine_similarity(rough, exact, -1).min() > 0.999

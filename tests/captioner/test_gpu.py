"""CUDA graphs, compiled blocks and the Triton kernels against the plain path: `make test-gpu`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers as hf
from kernel_errors import error, search_error, window_error
from tiny_models import CAPTIONS, picture, recipe

from legenda.captioner.decoding.consensus import save_frequencies
from legenda.captioner.decoding.layouts import lengths_of
from legenda.captioner.model import Captioner
from legenda.captioner.settings import Search
from legenda.captioner.train.banking import BankMaker
from legenda.captioner.train.loop import Trainer, build
from legenda.captioner.train.sources import SourceSplits
from legenda.captioner.train.step import TrainStep
from legenda.core.errors import LegendaError
from legenda.metrics.lexical import fit_frequencies

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CUDA = torch.device("cuda", 0)
PAIRS = [
    ("swin", "bert"),
    ("vit", "gpt2"),
    ("deit", "bert"),
    ("clip", "gpt2"),
    ("siglip", "bert"),
    ("dinov2", "gpt2"),
    ("vit", "roberta"),
]
each_pair = pytest.mark.parametrize("pair", PAIRS, ids="-".join)


@pytest.fixture(autouse=True)
def exact_fp32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize(("dtype", "limit"), [(torch.float16, 2e-3), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize(("images", "side", "shift"), [(1, 7, 0), (5, 14, 3), (8, 28, 0)])
def test_the_window_kernel_equals_plain_attention(dtype, limit, images, side, shift):
    assert window_error(CUDA, dtype, images, side, shift) < limit


@pytest.mark.parametrize(
    ("beams", "slots", "masked"), [(1, 1, True), (5, 197, False), (19, 70, True)]
)
def test_the_search_kernel_equals_plain_attention(beams, slots, masked):
    assert search_error(CUDA, beams, slots, masked) < 2e-3


def stirred(tiny, pair):
    torch.manual_seed(1)
    captioner = Captioner.join(*map(tiny, pair), max_tokens=12)
    for weight in captioner.model.parameters():
        weight.data += 0.25 * torch.randn_like(weight) * (weight.ndim > 1)
    return captioner


@each_pair
def test_a_captured_search_returns_the_tokens_of_generate(tiny, pair):
    captioner = stirred(tiny, pair)
    for seeds in ([0, 1, 2], [3, 4, 5], [6, 7, 8], [1, 0, 9]):  # eager, captured, replayed
        pixels = captioner.encoder.pixels([picture(seed) for seed in seeds])
        if seeds[0] == 0:
            end = captioner.search(captioner.features(pixels), beams=1)[0][3]
        settings = captioner.generation.for_transformers() | {"eos_token_id": end}
        rows = captioner.model.generate(captioner.encoder.normalise(pixels), **settings)[:, 1:]
        expected = [row[: row.index(end) + 1] if end in row else row for row in rows.tolist()]
        assert captioner.search(captioner.features(pixels), end=end) == expected


def test_graphs_follow_the_weights_when_they_move(tiny):
    captioner = stirred(tiny, PAIRS[0])
    pixels = captioner.encoder.pixels([picture(0)])
    before = [captioner.features(pixels) for _ in range(3)][-1]
    weight = captioner.model.encoder.layernorm.bias
    weight.data = weight.data + 1
    torch.testing.assert_close(captioner.features(pixels), before + 1)


def test_threads_that_share_a_captioner_each_get_their_own_captions(tiny):
    captioner, pictures = stirred(tiny, PAIRS[1]), [picture(seed) for seed in range(24)]
    jobs = [(pictures[n : n + 1 + n % 2], 1 + n % 3) for n in range(23)]

    def caption(job):
        return captioner.caption(job[0], beams=job[1])

    alone = list(map(caption, jobs))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(caption, jobs)) == alone
    captioner._graphs.run = lambda work, *arguments: work(*arguments)
    assert list(map(caption, jobs)) == alone, "graphs that share memory must not mix"
    assert len(set(map(tuple, alone))) > 6


def test_an_overflow_is_an_error_and_not_an_empty_caption(tiny):
    captioner = stirred(tiny, PAIRS[1]).set_precision(None)
    captioner.model.decoder.transformer.h[0].mlp.c_proj.weight.data.fill_(6e4)
    with pytest.raises(LegendaError, match="overflow"):
        captioner.caption([picture(0)])


@pytest.mark.parametrize("passes", [1, 10**12], ids=["captured", "compiled"])
@each_pair
def test_half_precision_steps_have_the_stock_models_gradients(tiny, tmp_path, pair, passes):
    encoder = tiny(pair[0])
    if pair[0] == "swin":  # with heads wide enough for the kernel, and a shifted block
        shape = {"depths": [2, 1], "num_heads": [1, 2], "window_size": 4, "embed_dim": 32}
        hf.SwinModel(hf.SwinConfig(image_size=32, **shape)).save_pretrained(tmp_path)
        hf.AutoImageProcessor.from_pretrained(encoder).save_pretrained(encoder := str(tmp_path))
    plan = recipe(precision="fp16", batch_images=3)
    ours, stock = (build(encoder, tiny(pair[1]), plan, [], 0) for _ in range(2))
    ids, train_step = ours.vocabulary.encode(CAPTIONS, 25), TrainStep(ours, plan)
    train_step.prepare(lengths_of([ids[:2], ids[1:], *[ids[1:2]] * 40]), passes)
    train_step.optimiser.loss_scale.fill_(256)
    names = {weight: name for name, weight in ours.model.named_parameters()}

    usual, overfull = [ids[1:2], ids[:2]], [ids[1:], ids[1:], ids[1:]]
    for seed, captions in enumerate([usual, usual[::-1], overfull, overfull, usual]):
        pixels = ours.encoder.pixels([picture(seed + n) for n in range(len(captions))])
        loss = train_step.backward(pixels, captions)
        rows = [torch.tensor(caption) for each in captions for caption in each]
        padded = torch.nn.utils.rnn.pad_sequence(rows, True, -100).to(CUDA)
        owners = [image for image, each in enumerate(captions) for _ in each]
        logits = stock.model(stock.encoder.normalise(pixels[owners]), padded[:, :-1].clamp(min=0))[
            0
        ]
        exact = torch.nn.functional.cross_entropy(logits.flatten(0, 1), padded[:, 1:].flatten())
        found = torch.autograd.grad(exact, list(stock.model.parameters()), materialize_grads=True)
        expected = dict(zip(names.values(), found, strict=True))
        assert loss.item() == pytest.approx(exact.item(), rel=2e-3)
        for side in ("encoder.", "decoder."):
            pairs = zip(train_step.optimiser.weights, train_step.optimiser.gradients, strict=True)
            chosen = [(g, expected[names[w]]) for w, g in pairs if names[w].startswith(side)]
            got, wanted = (
                torch.cat([x.flatten() for x in each]) for each in zip(*chosen, strict=True)
            )
            assert error(got.float() / 256, wanted) < 0.03


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("frozen", [False, True])
def test_every_lever_trains_and_captions(tiny, images, split, tmp_path, precision, frozen):
    plan = recipe(
        epochs=40, batch_images=1, learning_rate=0.005, warmup_steps=10, precision=precision,
        freeze_encoder=frozen, cut_vocabulary=True, label_smoothing=0.05, drop_patches=0.1,
        average_epochs=1, cross_attention_rate=1.5,
    )  # fmt: skip
    sources = [
        SourceSplits("a", split, split),
        SourceSplits("b", *[dict.fromkeys(split, CAPTIONS[1:2])] * 2),
    ]
    captioner = build(tiny("vit"), tiny("gpt2"), plan, sources, 0)
    trainer = Trainer(captioner, images, sources, plan, 0)
    trainer.select_best(progress := trainer.fit(tmp_path / "state.pt"), "b")
    curve = progress.curves["a"]
    assert curve[-1]["val_loss"] < curve[0]["val_loss"] / 3
    captioner.save(tmp_path)
    loaded = Captioner.load(tmp_path)
    loaded.consensus.frequencies = fit_frequencies(split.values())
    for options in [{}, *[{"samples": 9, "temperature": 0.3}] * 3]:
        assert loaded.caption(map(images.open, split), **options) == CAPTIONS[1:2] * 4


@pytest.mark.parametrize("frozen", [False, True])
def test_a_bank_made_in_half_precision_finds_each_pictures_caption(
    tiny, images, split, tmp_path, frozen
):
    plan = recipe(precision="fp16", freeze_encoder=frozen)
    sources = [SourceSplits("a", split, split)]
    captioner = build(tiny("siglip"), tiny("bert"), plan, sources, 0)
    trainer = Trainer(captioner, images, sources, plan, 0)
    trainer.select_best(trainer.fit(), "a")
    captioner.save(tmp_path)
    save_frequencies(fit_frequencies(split.values()), tmp_path)
    banks = BankMaker(trainer.sources, tiny("siglip"), "fp16")
    banks.bank(trainer.sources[0], trainer.pooled).save(tmp_path)
    Search(samples=4, neighbours=1).save(tmp_path)

    loaded = Captioner.load(tmp_path)
    stored = list(map(loaded.vocabulary.decode, loaded.vocabulary.encode(CAPTIONS, 60)))
    pixels, bank = loaded.encoder.pixels(list(map(images.open, split))), loaded.consensus.bank
    nearest = [bank.nearest(bank.locate(x), 1)[0] for x in loaded.pooled(loaded.features(pixels))]
    assert [loaded.vocabulary.decode(tokens) for [tokens] in nearest] == stored
    eager, captured, replayed = (loaded.caption_pixels(pixels.numpy()) for _ in range(3))
    assert eager == captured == replayed
    assert any(each.text in stored for each in eager)

"""The fast path against stock `transformers`, in fp32."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import CAPTIONS, picture

from legenda.captioner.model import Captioner

PAIRS = [
    ("vit", "bert"),
    ("swin", "headless"),
    ("swin", "gpt2"),
    ("vit", "gpt2"),
    ("vit", "roberta"),
]


@pytest.fixture(scope="module", params=PAIRS, ids="-".join)
def captioner(request, tiny):
    torch.manual_seed(1)
    captioner = Captioner.join(*map(tiny, request.param))
    # Larger weights make the images and tokens matter, as they do after training.
    for weight in captioner.model.parameters():
        if weight.ndim > 1:
            weight.data += 0.25 * torch.randn_like(weight)
    return captioner


@pytest.fixture(scope="module")
def pixels(captioner):
    return captioner.encoder.pixels([picture(seed) for seed in range(9)])


def uneven(captioner):
    ids = captioner.vocabulary.encode(CAPTIONS, 25)
    return [ids[:1], ids[1:], ids[:2]]


def test_loss_is_the_mean_over_each_caption_read_alone(captioner, pixels):
    captions, start = uneven(captioner), captioner.vocabulary.start
    surprises = []
    for image, each in zip(captioner.encoder.normalise(pixels), captions, strict=False):
        for ids in each:
            inputs = torch.tensor([[start, *ids[:-1]]])
            logits = captioner.model(image[None], inputs).logits[0]
            surprises += [logits[i].logsumexp(0) - logits[i, token] for i, token in enumerate(ids)]
    loss = captioner.loss(captioner.encoder(pixels[:3]), captioner.pack(captions))
    torch.testing.assert_close(loss, torch.stack(surprises).mean())


def test_loss_and_gradients_equal_the_stock_models(captioner, pixels):
    model, captions = captioner.model, uneven(captioner)
    rows = [torch.tensor(ids) for each in captions for ids in each]
    model.config.decoder_start_token_id = captioner.vocabulary.start
    model.config.pad_token_id = captioner.vocabulary.end
    stock = model(
        captioner.encoder.normalise(pixels[[0, 1, 1, 1, 2, 2]]),
        labels=torch.nn.utils.rnn.pad_sequence(rows, True, -100),
    ).loss
    ours = captioner.loss(captioner.encoder(pixels[:3]), captioner.pack(captions))

    torch.testing.assert_close(ours, stock)
    weights = dict(model.named_parameters())
    gradients = [torch.autograd.grad(x, weights, materialize_grads=True) for x in (ours, stock)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def generated(captioner, pixels, goal):
    values = captioner.encoder.normalise(pixels)
    rows = captioner.model.generate(values, **goal.generation_settings())[:, 1:].tolist()
    return [row[: row.index(goal.end) + 1] if goal.end in row else row for row in rows]


def common_token(captioner, pixels):
    """A token that comes early in some captions and late in others, to serve as their end."""
    found = captioner.search(captioner.features(pixels), beams=1)

    def places(token):
        return len({row[:12].index(token) if token in row[:12] else -1 for row in found})

    return max(sorted({token for row in found for token in row}), key=places)


@pytest.mark.parametrize(("beams", "penalty"), [(1, 1.0), (5, 1.0), (3, 0.0), (2, 2.0)])
def test_search_returns_the_tokens_of_generate(captioner, pixels, beams, penalty):
    end = common_token(captioner, pixels)
    goal = replace(captioner.goal, end=end, max_tokens=12, beams=beams, length_penalty=penalty)
    with torch.no_grad():
        found = captioner.decoder.search(captioner.features(pixels), goal)
    assert found == generated(captioner, pixels, goal)
    if beams == 1:
        assert len({len(row) for row in found}) > 1, "the test needs captions that end early"


@pytest.mark.parametrize("captioner", PAIRS[::2][:2], indirect=True, ids="-".join)
@given(
    chosen=st.lists(st.integers(0, 8), min_size=1, max_size=6),
    beams=st.integers(1, 5),
    penalty=st.sampled_from([-0.5, 0.0, 0.6, 1.0, 1.5]),
    max_tokens=st.integers(1, 10),
    rank=st.integers(0, 9),
)
def test_any_search_equals_generate(captioner, pixels, chosen, beams, penalty, max_tokens, rank):
    features = captioner.features(pixels[chosen])
    likely = captioner.search(features[:1], beams=1)[0]
    end = likely[rank % len(likely)]
    goal = replace(
        captioner.goal, end=end, max_tokens=max_tokens, beams=beams, length_penalty=penalty
    )
    with torch.no_grad():
        assert captioner.decoder.search(features, goal) == generated(
            captioner, pixels[chosen], goal
        )


def test_cross_attention_equals_the_stock_models(captioner, pixels):
    [ids] = captioner.vocabulary.encode(CAPTIONS[:1], 25)
    ours = captioner.decoder.cross_attention(
        captioner.features(pixels[:1]), captioner.pack([[ids]])
    )
    captioner.model.decoder.set_attn_implementation("eager")
    stock = captioner.model(
        captioner.encoder.normalise(pixels[:1]),
        torch.tensor([[captioner.vocabulary.start, *ids[:-1]]]),
        output_attentions=True,
    )
    torch.testing.assert_close(ours, stock.cross_attentions[-1][0], atol=1e-5, rtol=1e-3)

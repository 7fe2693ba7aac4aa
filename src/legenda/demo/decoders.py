"""Miniature BERTimbau, DistilBERTimbau and GPorTuguese-2, which learn from captions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss
from torch.nn.utils.rnn import pad_sequence
from transformers import BertConfig, BertForMaskedLM, GPT2Config, GPT2LMHeadModel

from legenda.demo.facts import FACTS, scene_facts
from legenda.demo.pretraining import pretrain
from legenda.demo.scenes import Scene
from legenda.demo.vocabulary import byte_pairs, word_pieces

WIDTH, HEADS, INNER, POSITIONS = 64, 4, 128, 128
BATCH = 32
PADDING = -100


def build_bertimbau(folder: Path, scenes: Sequence[Scene], captions: Sequence[str]) -> None:
    """A decoder that BERTScore also uses, so its tokens learn the scene's facts as well.

    That is how it knows that "na areia" is "em uma praia", and is not "na neve".
    """
    tokenizer = word_pieces(captions)
    model = _bert(len(tokenizer), layers=2)

    def loss(batch: Sequence[tuple[list[int], Scene]]) -> Tensor:
        rows, shown = zip(*batch, strict=True)
        ids = _padded(rows)
        real = ids != PADDING
        # The facts take the first dimensions as they are, so that a cosine sees them.
        states = model.bert(ids.clamp(min=0), real).last_hidden_state[..., : len(FACTS)]
        facts = 3 * scene_facts(shown)[:, None].expand_as(states)
        return _next_token_loss(model, rows) + mse_loss(states[real], facts[real])

    examples = list(zip(tokenizer(captions).input_ids, scenes, strict=True))
    pretrain(folder.name, [model], loss, examples, BATCH)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def build_distilbertimbau(folder: Path, captions: Sequence[str]) -> None:
    """Like the real one, a BertModel of half the depth, without a language-model head."""
    tokenizer = word_pieces(captions)
    model, rows = _bert(len(tokenizer), layers=1), tokenizer(captions).input_ids
    pretrain(folder.name, [model], lambda batch: _next_token_loss(model, batch), rows, BATCH)
    model.bert.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def build_gportuguese2(folder: Path, captions: Sequence[str]) -> None:
    tokenizer = byte_pairs(captions)
    last = len(tokenizer) - 1  # like the real config, wrong: the tokenizer's 0 is right
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_embd=WIDTH,
        n_layer=2,
        n_head=HEADS,
        n_inner=INNER,
        n_positions=POSITIONS,
        activation_function="gelu_pytorch_tanh",  # GPT-2's own, in one kernel
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        resid_pdrop=0.0,
        bos_token_id=last,
        eos_token_id=last,
    )
    model, end = GPT2LMHeadModel(config), tokenizer.eos_token_id
    rows = [[end, *ids, end] for ids in tokenizer(captions).input_ids]
    pretrain(folder.name, [model], lambda batch: _next_token_loss(model, batch), rows, BATCH)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _bert(tokens: int, layers: int) -> BertForMaskedLM:
    config = BertConfig(
        vocab_size=tokens,
        hidden_size=WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=HEADS,
        intermediate_size=INNER,
        max_position_embeddings=POSITIONS,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    return BertForMaskedLM(config)


def _padded(rows: Sequence[list[int]]) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, PADDING)


def _next_token_loss(model: Any, rows: Sequence[list[int]]) -> Tensor:
    """Also for BERT, under a mask: every token then teaches, not just the few that are hidden."""
    ids = _padded(rows)
    given, wanted = ids[:, :-1].clamp(min=0), ids[:, 1:]
    past = torch.ones(1, 1, given.shape[1], given.shape[1], dtype=torch.bool).tril()
    logits = model(given, attention_mask=past).logits
    return cross_entropy(logits.flatten(0, 1), wanted.flatten(), ignore_index=PADDING)

"""Miniature BERTimbau, DistilBERTimbau and GPorTuguese-2, which learn from text alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import BertConfig, BertForMaskedLM, BertLMHeadModel, GPT2Config, GPT2LMHeadModel

from legenda.demo.pretraining import pretrain
from legenda.demo.vocabulary import byte_pairs, word_pieces

WIDTH, HEADS, INNER, POSITIONS = 64, 4, 128, 128
IGNORED = -100


def build_bertimbau(folder: Path, captions: Sequence[str]) -> None:
    _bert(folder, captions, layers=2).save_pretrained(folder)


def build_distilbertimbau(folder: Path, captions: Sequence[str]) -> None:
    """Like the real one, a BertModel of half the depth, without a language-model head."""
    _bert(folder, captions, layers=1).bert.save_pretrained(folder)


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
    _learn_next_token(
        folder.name, model, [[end, *ids, end] for ids in tokenizer(captions).input_ids]
    )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _bert(folder: Path, captions: Sequence[str], layers: int) -> BertForMaskedLM:
    """Saves the tokenizer, and gives the model."""
    tokenizer = word_pieces(captions)
    tokenizer.save_pretrained(folder)
    sizes = {
        "vocab_size": len(tokenizer),
        "hidden_size": WIDTH,
        "num_hidden_layers": layers,
        "num_attention_heads": HEADS,
        "intermediate_size": INNER,
        "max_position_embeddings": POSITIONS,
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    }
    # It learns left to right, where every token teaches, and is saved as a plain two-way BERT.
    learner = BertLMHeadModel(BertConfig(**sizes, is_decoder=True))
    _learn_next_token(folder.name, learner, tokenizer(captions).input_ids)
    model = BertForMaskedLM(BertConfig(**sizes))
    model.load_state_dict(learner.state_dict())
    return model


def _learn_next_token(name: str, model: Any, rows: Sequence[list[int]]) -> None:
    def loss(batch: Sequence[list[int]]) -> Tensor:
        ids = pad_sequence([torch.tensor(row) for row in batch], True, IGNORED)
        logits = model(ids[:, :-1].clamp(min=0), use_cache=False).logits
        return cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), ignore_index=IGNORED)

    pretrain(name, [model], loss, rows, batch=32, learning_rate=4e-3)

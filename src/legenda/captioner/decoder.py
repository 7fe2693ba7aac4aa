"""The arithmetic of BERT and GPT-2 decoders, on the stock modules' own weights.

Training, search and attention maps all run this code; only the layout differs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from legenda.captioner.layouts import Beams, Layout, Memory, Packed, split_heads
from legenda.captioner.search import Goal, beam_search


def _rate(dropout: nn.Dropout) -> float:
    return dropout.p if dropout.training else 0.0


def _project(model: Any, features: Tensor) -> Tensor:
    """The encoder's features at the decoder's width."""
    return model.enc_to_dec_proj(features) if hasattr(model, "enc_to_dec_proj") else features


class FastDecoder(ABC):
    def __init__(self, model: Any) -> None:
        self.model = model  # a VisionEncoderDecoderModel

    @abstractmethod
    def keys_and_values(self, patches: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Each block's view of the images."""

    @abstractmethod
    def forward(self, layout: Layout) -> Tensor:
        """[tokens, vocabulary]: the logits of the next token."""

    def remember(self, features: Tensor) -> Memory:
        heads = self.model.decoder.config.num_attention_heads
        return [
            (split_heads(keys, heads).contiguous(), split_heads(values, heads).contiguous())
            for keys, values in self.keys_and_values(_project(self.model, features))
        ]

    def logits(self, features: Tensor, captions: Packed) -> Tensor:
        captions.memory = self.remember(features)
        return self.forward(captions)

    def cross_attention(self, features: Tensor, caption: Packed) -> Tensor:
        """[heads, tokens, patches] in the last block, for one caption of one image."""
        self.logits(features, caption)
        return caption.last_cross_attention()[0]

    def search(self, features: Tensor, goal: Goal) -> list[list[int]]:
        beams = Beams(self.remember(features), goal.beams * goal.max_tokens)
        return beam_search(self.forward, beams, goal)


class BertDecoder(FastDecoder):
    def keys_and_values(self, patches: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for block in self.model.decoder.bert.encoder.layer:
            yield block.crossattention.self.key(patches), block.crossattention.self.value(patches)

    def forward(self, layout: Layout) -> Tensor:
        bert = self.model.decoder.bert
        embed = bert.embeddings
        x = embed.word_embeddings(layout.tokens) + embed.token_type_embeddings.weight[0]
        x = embed.dropout(embed.LayerNorm(x + embed.position_embeddings(layout.positions)))
        for layer, block in enumerate(bert.encoder.layer):
            text, image = block.attention.self, block.crossattention.self
            query, key, value = text.query(x), text.key(x), text.value(x)
            seen = layout.attend_text(layer, query, key, value, _rate(text.dropout))
            x = block.attention.output(seen, x)
            seen = layout.attend_image(layer, image.query(x), _rate(image.dropout))
            x = block.crossattention.output(seen, x)
            x = block.output(block.intermediate(x), x)
        return self.model.decoder.cls(x)


class Gpt2Decoder(FastDecoder):
    def keys_and_values(self, patches: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for block in self.model.decoder.transformer.h:
            yield block.crossattention.c_attn(patches).chunk(2, -1)

    def forward(self, layout: Layout) -> Tensor:
        gpt = self.model.decoder.transformer
        x = gpt.drop(gpt.wte(layout.tokens) + gpt.wpe(layout.positions))
        for layer, block in enumerate(gpt.h):
            text, image = block.attn, block.crossattention
            query, key, value = text.c_attn(block.ln_1(x)).chunk(3, -1)
            seen = layout.attend_text(layer, query, key, value, _rate(text.attn_dropout))
            x = x + text.resid_dropout(text.c_proj(seen))
            query = image.q_attn(block.ln_cross_attn(x))
            seen = layout.attend_image(layer, query, _rate(image.attn_dropout))
            x = x + image.resid_dropout(image.c_proj(seen))
            x = x + block.mlp(block.ln_2(x))
        return self.model.decoder.lm_head(gpt.ln_f(x))


class StockDecoder:
    """Any other architecture, through the stock classes: the same results, more slowly."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def _run(self, features: Tensor, captions: Packed, **more: bool) -> Any:
        return self.model(
            encoder_outputs=(features.repeat_interleave(captions.counts, 0),),
            decoder_input_ids=captions.by_caption.pad(captions.tokens),
            use_cache=False,
            **more,
        )

    def logits(self, features: Tensor, captions: Packed) -> Tensor:
        return captions.by_caption.pack(self._run(features, captions).logits.flatten(0, 1))

    def cross_attention(self, features: Tensor, caption: Packed) -> Tensor:
        self.model.decoder.set_attn_implementation("eager")  # SDPA returns no weights
        return self._run(features, caption, output_attentions=True).cross_attentions[-1][0]

    def search(self, features: Tensor, goal: Goal) -> list[list[int]]:
        # The saved settings name tokens of the whole vocabulary, which may be cut at the moment.
        self.model.generation_config = GenerationConfig(**goal.generation_settings())
        rows = self.model.generate(encoder_outputs=BaseModelOutput(features))[:, 1:].tolist()
        return [row[: row.index(goal.end) + 1] if goal.end in row else row for row in rows]


def decoder_of(model: Any) -> FastDecoder | StockDecoder:
    config = model.decoder.config
    if config.model_type == "bert":
        return BertDecoder(model)
    if config.model_type == "gpt2" and (
        config.scale_attn_weights and not config.scale_attn_by_inverse_layer_idx
    ):
        return Gpt2Decoder(model)
    return StockDecoder(model)

"""A captioner: an encoder and a decoder joined by cross-attention, saved as a stock folder."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModelForCausalLM,
    GenerationConfig,
    VisionEncoderDecoderModel,
)

from legenda.batching import batched
from legenda.captioner.decoder import decoder_of
from legenda.captioner.encoder import Encoder
from legenda.captioner.layouts import Captions, Packed
from legenda.captioner.loading import best_device, load_pretrained
from legenda.captioner.search import Goal
from legenda.captioner.text import Vocabulary, load_tokenizer, start_and_end
from legenda.errors import LegendaError

BEAMS, LENGTH_PENALTY, MAX_TOKENS = 5, 1.0, 25  # the paper's search

# What a language model's checkpoint may lack: the cross-attention, and BERT's output layers.
NEW_WEIGHTS = ["crossattention.", "ln_cross_attn.", "encoder_attn", "cls.predictions.", "lm_head."]


def pretrained_decoder(checkpoint: str, layers: int | None, max_tokens: int) -> Any:
    config = AutoConfig.from_pretrained(checkpoint)
    config.is_decoder = config.add_cross_attention = True
    if layers is not None:
        if layers > config.num_hidden_layers:
            raise LegendaError(
                f"decoder_layers is {layers}, but {checkpoint} has {config.num_hidden_layers}"
            )
        config.num_hidden_layers = layers
    if max_tokens > (positions := getattr(config, "max_position_embeddings", max_tokens)):
        raise LegendaError(f"max_tokens is {max_tokens}, but {checkpoint} takes {positions}")
    decoder = load_pretrained(AutoModelForCausalLM, checkpoint, NEW_WEIGHTS, config=config)
    if not any("cross" in name or "encoder_attn" in name for name in decoder.state_dict()):
        raise LegendaError(
            f"{checkpoint} can't be a decoder: `transformers` has no cross-attention for"
            f" {config.model_type} models. Use a BERT, RoBERTa or GPT-2 checkpoint"
        )
    return decoder


class Captioner:
    def __init__(self, model: Any, processor: Any, vocabulary: Vocabulary, max_tokens: int) -> None:
        self.model, self.vocabulary = model, vocabulary
        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.encoder = Encoder(model.encoder, processor)
        self.decoder = decoder_of(model)
        self.goal = Goal(vocabulary.start, vocabulary.end, max_tokens, BEAMS, LENGTH_PENALTY)

        # With a cut vocabulary the model holds only the kept rows; `save` puts them back.
        self._uncut = [weight.data for weight in self._token_weights()]
        if len(vocabulary.kept) < len(self._uncut[0]):
            self._set_token_weights([whole[vocabulary.kept] for whole in self._uncut])
        else:
            self._uncut = []
        model.to(best_device()).eval()

    @classmethod
    def join(
        cls,
        encoder: str,
        decoder: str,
        max_tokens: int = MAX_TOKENS,
        layers: int | None = None,
        cut_to: Sequence[str] | None = None,
    ) -> "Captioner":
        """An untrained pair. `cut_to` holds the captions whose tokens are the only ones kept."""
        vision = Encoder.pretrained(encoder)
        language = pretrained_decoder(decoder, layers, max_tokens)
        tokenizer = load_tokenizer(decoder)
        language.config.bos_token_id, language.config.eos_token_id = start_and_end(tokenizer)
        model = VisionEncoderDecoderModel(encoder=vision.model, decoder=language)
        vocabulary = (
            Vocabulary(tokenizer, range(language.config.vocab_size))
            if cut_to is None
            else Vocabulary.used_by(tokenizer, cut_to)
        )
        return cls(model, vision.processor, vocabulary, max_tokens)

    @classmethod
    def load(cls, checkpoint: str | Path) -> "Captioner":
        name = str(checkpoint)
        model = load_pretrained(VisionEncoderDecoderModel, name, ["pooler."])
        saved = model.generation_config
        kept = set(range(model.decoder.config.vocab_size)).difference(saved.suppress_tokens or ())
        vocabulary = Vocabulary(load_tokenizer(name), kept)
        processor = AutoImageProcessor.from_pretrained(name)
        return cls(model, processor, vocabulary, saved.max_new_tokens or MAX_TOKENS)

    def save(self, folder: Path) -> None:
        """Write a folder from which stock `transformers` generates the same captions."""
        kept, tokenizer = self.vocabulary.kept, self.vocabulary.tokenizer
        start, end = start_and_end(tokenizer)
        settings = replace(self.goal, start=start, end=end).generation_settings()
        for key in ("decoder_start_token_id", "eos_token_id", "pad_token_id"):
            setattr(self.model.config, key, settings[key])

        trained = [weight.data for weight in self._token_weights()]
        if self._uncut:
            for whole, rows in zip(self._uncut, trained, strict=True):
                whole[kept] = rows.cpu()
            self._set_token_weights(self._uncut)
            # The model has never weighed the other tokens, so stock search must not either.
            cut = sorted(set(range(len(self._uncut[0]))).difference(kept))
            settings |= {"suppress_tokens": cut, "renormalize_logits": True}
        self.model.generation_config = GenerationConfig(**settings)
        try:
            self.model.save_pretrained(folder)
        except SafetensorError as error:  # a full disk, mostly
            raise LegendaError(f"can't write the checkpoint: {error}") from error
        finally:
            self._set_token_weights(trained)
        tokenizer.save_pretrained(folder)
        self.encoder.processor.save_pretrained(folder)

    def _token_weights(self) -> list[Any]:
        """The parameters with a row for each token. Tied ones appear once."""
        decoder = self.model.decoder
        tables = (decoder.get_input_embeddings(), decoder.get_output_embeddings())
        return list(dict.fromkeys(weight for table in tables for weight in table.parameters()))

    def _set_token_weights(self, values: list[Tensor]) -> None:
        for weight, value in zip(self._token_weights(), values, strict=True):
            weight.data = value
        self.model.decoder.config.vocab_size = len(values[0])

    @property
    def batch_size(self) -> int:
        """Images to search at once."""
        return 48 if self.model.device.type == "cpu" else 192

    def pack(self, captions: Captions) -> Packed:
        return Packed(captions, self.vocabulary.start, self.model.device)

    def loss(self, features: Tensor, captions: Packed) -> Tensor:
        """The mean cross-entropy of the captions' tokens. There is no padding to count."""
        return cross_entropy(self.decoder.logits(features, captions), captions.targets)

    @torch.no_grad()
    def features(self, pixels: Tensor) -> Tensor:
        return torch.cat([self.encoder(part) for part in pixels.split(self.encoder.batch_size)])

    @torch.no_grad()
    def search(
        self, features: Tensor, beams: int | None = None, length_penalty: float | None = None
    ) -> list[list[int]]:
        goal = replace(
            self.goal,
            beams=beams or self.goal.beams,
            length_penalty=self.goal.length_penalty if length_penalty is None else length_penalty,
        )
        return self.decoder.search(features.to(self.model.device), goal)

    def describe(
        self, features: Tensor, beams: int | None = None, length_penalty: float | None = None
    ) -> list[str]:
        found = self.search(features, beams, length_penalty)
        return [self.vocabulary.decode(tokens).strip() for tokens in found]

    def caption(
        self, images: Iterable[Image], beams: int | None = None, length_penalty: float | None = None
    ) -> list[str]:
        # Each picture shrinks as it arrives, so that a batch of large photos is never in memory.
        pixels = (self.encoder.pixels([image]) for image in images)
        return [
            caption
            for batch in batched(pixels, self.batch_size)
            for caption in self.describe(self.features(torch.cat(batch)), beams, length_penalty)
        ]

"""A captioner: an encoder and a decoder, which turn pictures into features and those into text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import cross_entropy

from legenda.captioner.decoding.confidence import Caption, by_likelihood
from legenda.captioner.decoding.consensus import Choice, Consensus, stratified_uniforms
from legenda.captioner.decoding.decoder import FastDecoder, fast_decoder
from legenda.captioner.decoding.layouts import Captions, Packed
from legenda.captioner.decoding.stock import StockDecoder
from legenda.captioner.encoder import Encoder
from legenda.captioner.fast.graphs import GraphCache, pad_to_power_of_two, to_device, until_done
from legenda.captioner.joining import join_pretrained
from legenda.captioner.saving import MAX_TOKENS, TokenTables, load_checkpoint, save_model
from legenda.captioner.settings import Generation, Search
from legenda.captioner.text import Vocabulary
from legenda.core.batching import batched
from legenda.core.errors import LegendaError
from legenda.core.loading import DTYPES, best_device

# Another encoder's forward pass may read a tensor's value, which a CUDA graph cannot.
CAPTURABLE_ENCODERS = {"vit", "deit", "swin", "dinov2", "clip_vision_model", "siglip_vision_model"}


class Captioner:
    """Wherever a method takes `**options`, they change fields of `generation` for that call."""

    def __init__(
        self, model: Any, processor: Any, vocabulary: Vocabulary, generation: Generation
    ) -> None:
        self.model, self.vocabulary, self.generation = model, vocabulary, generation
        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.encoder = Encoder(model.encoder, processor)
        self.decoder = fast_decoder(model) or StockDecoder(model)
        self.consensus = Consensus(vocabulary.decode)
        self._tables = TokenTables(model.decoder, vocabulary.kept)
        model.to(best_device()).eval()
        self._embedding, self._graphs = self._tables.weights[0], GraphCache(model)
        self._lock = Lock()  # a server's threads would otherwise share a graph's tensors

    @classmethod
    def join(
        cls,
        encoder: str,
        decoder: str,
        max_tokens: int = MAX_TOKENS,
        layers: int | None = None,
        cut_to: Sequence[str] | None = None,
        styles: Sequence[str] = (),
    ) -> Self:
        """An untrained pair. `cut_to` holds the captions whose tokens are the only ones kept.

        Each source in `styles` gets a start token of its own.
        """
        model, processor, tokens = join_pretrained(
            encoder, decoder, max_tokens, layers, cut_to, styles
        )
        generation = Generation(start=tokens.start, end=tokens.end, max_tokens=max_tokens)
        return cls(model, processor, tokens, generation)

    @classmethod
    def load(cls, checkpoint: str | Path, precision: str | None = None) -> Self:
        """The checkpoint's weights, set to the search that it was scored by."""
        captioner = cls(*load_checkpoint(str(checkpoint)))
        captioner.consensus.checkpoint, search = str(checkpoint), Search.load(str(checkpoint))
        captioner.generation = captioner.generation.changed(**search.options)
        return captioner.set_precision(precision or search.precision)

    def save(self, folder: Path) -> None:
        save_model(self.model, self._tables, self.vocabulary, self.generation, folder)
        self.encoder.processor.save_pretrained(folder)

    def set_style(self, source: str) -> None:
        """Write like this source by default, here and once saved."""
        self.generation = self.generation.changed(start=self.vocabulary.start_for(source))

    def set_precision(self, precision: str | None) -> Self:
        """By default fp16 on a GPU: every card has it, and it rounds 8 times finer than bf16."""
        default = "fp16" if self.device.type == "cuda" else "fp32"
        self.model.to(DTYPES[Search.parse({"precision": precision}).precision or default])
        return self

    @property
    def device(self) -> torch.device:
        return self._embedding.device

    @property
    def decoder_uses_graphs(self) -> bool:
        return self.device.type == "cuda" and isinstance(self.decoder, FastDecoder)

    @property
    def uses_graphs(self) -> bool:
        """Whether the encoder too can run as CUDA graphs."""
        capturable = self.model.encoder.config.model_type in CAPTURABLE_ENCODERS
        return self.decoder_uses_graphs and capturable

    def batch_size(self, **options: Any) -> int:
        """Images to search at once. On a GPU, a power of two that takes a sixth of its memory."""
        generation, config = self.generation.changed(**options), self.model.decoder.config
        width = generation.samples or generation.beams
        if self.device.type == "cpu":
            return max(min(48, 960 // width), 1)
        slots = self.encoder.patches + width * generation.max_tokens
        cached = 2 * slots * config.hidden_size * config.num_hidden_layers
        image_bytes = cached * self._embedding.element_size() + 16 * width * len(self._embedding)
        memory = torch.cuda.get_device_properties(self.device).total_memory
        return 2 ** int(np.clip(np.log2(memory / 6 / image_bytes), 0, 8))

    def _for_decoder(self, features: Tensor) -> Tensor:
        return to_device(features, self.device).to(self._embedding.dtype)

    def pack(self, captions: Captions) -> Packed:
        return to_device(Packed.of(captions), self.device)

    def loss(self, features: Tensor, captions: Packed, smoothing: float = 0.0) -> Tensor:
        """The mean cross-entropy of the captions' tokens. There is no padding to count."""
        return self.decoder.loss(self._for_decoder(features), captions, smoothing)

    def _encode(self, pixels: Tensor) -> Iterator[Tensor]:
        yield self.encoder(pixels)

    @torch.no_grad()
    def features(self, pixels: Tensor) -> Tensor:
        def encode(part: Tensor) -> Tensor:
            if not self.uses_graphs:
                return self.encoder(part)
            padded = pad_to_power_of_two(to_device(part, self.device))
            [found] = self._graphs.run(self._encode, padded)
            return found[: len(part)].clone()

        with self._lock:
            return torch.cat([encode(part) for part in pixels.split(self.encoder.batch_size)])

    @torch.no_grad()
    def _decode(
        self, features: Tensor, generation: Generation, uniforms: Tensor | None = None
    ) -> Tensor:
        count, features = len(features), self._for_decoder(features)
        uniforms = to_device(uniforms, self.device)
        if self.decoder_uses_graphs:
            features = pad_to_power_of_two(features)
            uniforms = None if uniforms is None else pad_to_power_of_two(uniforms)
            steps = self._graphs.run(self.decoder.steps, features, generation, uniforms, False)
        else:
            steps = self.decoder.steps(features, generation, uniforms, True)
        with self._lock:
            found = until_done(steps)[:count]
        if found[..., 0].lt(0).any():
            raise LegendaError(
                f"the model's scores are not finite in {features.dtype}. If that is an overflow,"
                " give --precision, or the search's `precision` in params.yaml, as bf16 or fp32"
            )
        return found

    def sample(
        self, features: Tensor, uniforms: Tensor, start: int, temperature: float = 1.0
    ) -> list[list[list[int]]]:
        """Each image's sampled tokens. `uniforms` is [images, samples, max_tokens], from 0 to 1."""
        generation = self.generation.changed(start=start, temperature=temperature)
        return list(map(_unpadded, self._decode(features, generation, uniforms)))

    @torch.no_grad()
    def pooled(self, features: Tensor) -> np.ndarray:
        return self.encoder.pooled(features).float().cpu().numpy()

    def _choose(self, features: Tensor, generation: Generation) -> list[Choice]:
        if not generation.samples:
            return list(map(Choice, _unpadded(self._decode(features, generation))))
        uniforms = torch.from_numpy(stratified_uniforms(generation.samples, generation.max_tokens))
        uniforms = uniforms.repeat(len(features), 1, 1)
        drawn = self.sample(features, uniforms, generation.start, generation.temperature)
        pooled = self.pooled(features) if generation.neighbours else None
        return self.consensus.choose_all(drawn, generation, pooled)

    def search(self, features: Tensor, **options: Any) -> list[list[int]]:
        """Each image's tokens."""
        return [each.tokens for each in self._choose(features, self.generation.changed(**options))]

    @torch.no_grad()
    def log_probs(self, features: Tensor, captions: list[list[int]]) -> list[list[float]]:
        """Of each token of each image's one caption."""
        packed = self.pack([[[self.generation.start, *tokens]] for tokens in captions])
        with self._lock:
            logits = self.decoder.logits(self._for_decoder(features), packed)
        each = -cross_entropy(logits.float(), packed.targets, reduction="none").cpu()
        return [part.tolist() for part in each.split(list(map(len, captions)))]

    def caption_features(self, features: Tensor, **options: Any) -> list[Caption]:
        """As `describe`, with the confidence in each caption."""
        chosen = self._choose(features, generation := self.generation.changed(**options))
        found, sure = [each.tokens for each in chosen], [each.confidence for each in chosen]
        if not (generation.samples and generation.neighbours):
            blank = torch.zeros_like(features[:, :1])  # attention to equal patches is that to one
            seeing, blind = (self.log_probs(each, found) for each in (features, blank))
            sure = list(map(by_likelihood, seeing, blind))
        return list(map(Caption, (self.vocabulary.decode(each).strip() for each in found), sure))

    def pixels(self, picture: Image) -> np.ndarray:
        return self.encoder.pixels([picture])[0].numpy()

    def caption_pixels(self, pixels: np.ndarray, **options: Any) -> list[Caption]:
        return self.caption_features(self.features(torch.from_numpy(pixels)), **options)

    def describe(self, features: Tensor, **options: Any) -> list[str]:
        found = self.search(features, **options)
        return [self.vocabulary.decode(tokens).strip() for tokens in found]

    def caption(
        self, images: Iterable[Any], *, load: Callable[[Any], Image] | None = None, **options: Any
    ) -> list[str]:
        """Pictures, or whatever `load` opens, which is then done on several threads."""
        # A caller's picture may be closed as soon as the next is asked for.
        one_by_one = (self.encoder.pixels([image]) for image in images)
        pixels = self.encoder.read(images, load) if load else one_by_one
        return [
            caption
            for batch in batched(pixels, self.batch_size(**options))
            for caption in self.describe(self.features(torch.cat(batch)), **options)
        ]


def _unpadded(rows: Tensor) -> list[list[int]]:
    return [[token for token in row if token >= 0] for row in rows.tolist()]

"""A decoder of any other architecture, through the stock classes: the same results, more slowly."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from legenda.captioner.decoder import weighted_loss
from legenda.captioner.layouts import Packed
from legenda.captioner.search import Goal, Steps


class StockDecoder:
    def __init__(self, model: Any) -> None:
        self.model = model

    def _run(self, features: Tensor, captions: Packed, **more: bool) -> Any:
        return self.model(
            encoder_outputs=(features[captions.owners],),
            decoder_input_ids=captions.by_caption.pad(captions.tokens),
            use_cache=False,
            **more,
        )

    def loss(self, features: Tensor, captions: Packed, smoothing: float = 0.0) -> Tensor:
        logits = captions.by_caption.pack(self._run(features, captions).logits.flatten(0, 1))
        return weighted_loss(logits, captions, smoothing)

    def cross_attention(self, features: Tensor, caption: Packed) -> Tensor:
        self.model.decoder.set_attn_implementation("eager")  # SDPA returns no weights
        return self._run(features, caption, output_attentions=True).cross_attentions[-1][0].float()

    def _generate(self, features: Tensor, goal: Goal, **more: Any) -> Tensor:
        # The saved settings name tokens of the whole vocabulary, which may be cut at the moment.
        self.model.generation_config = GenerationConfig(**goal.generation_settings(), **more)
        rows = self.model.generate(encoder_outputs=BaseModelOutput(features))[:, 1:]
        ends = (rows == goal.end).long()
        rows = rows.masked_fill(ends.cumsum(1) > ends, -1)
        return pad(rows, (0, goal.max_tokens - rows.shape[1]), value=-1)

    def _sample(self, image: Tensor, goal: Goal, chances: Tensor) -> Tensor:
        """Seeded by the image's own chances, so that its batch does not matter."""
        how = {"temperature": goal.temperature, "top_k": 0, "num_return_sequences": len(chances)}
        with torch.random.fork_rng([image.device] if image.is_cuda else []):
            torch.manual_seed(int(chances[0, 0] * 2**31))
            return self._generate(image[None], replace(goal, beams=1), do_sample=True, **how)

    def steps(self, features: Tensor, goal: Goal, chances: Tensor | None, shrink: bool) -> Steps:
        if chances is None:
            found = self._generate(features, goal)
        else:
            pairs = zip(features, chances, strict=True)
            found = torch.stack([self._sample(image, goal, own) for image, own in pairs])
        yield found, torch.tensor(False)

"""Pretrained vision encoders, and the pixels that each one expects."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from PIL.Image import new as new_image
from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel

from legenda.captioner.fast.compiling import constant
from legenda.captioner.swin import swin_features
from legenda.core.errors import LegendaError
from legenda.core.loading import load_part, load_pretrained, quietly


class Encoder:
    """A vision model with its `transformers` image processor."""

    def __init__(self, model: Any, processor: Any) -> None:
        self.model = model
        self.processor = processor

    @classmethod
    @quietly()
    def pretrained(cls, checkpoint: str) -> "Encoder":
        config = load_part(AutoConfig, checkpoint)
        config = getattr(config, "vision_config", config)  # of CLIP and SigLIP, just the one tower
        if not (hasattr(config, "patch_size") and hasattr(config, "hidden_size")):
            raise LegendaError(
                f"{checkpoint} can't be an encoder: it is a {config.model_type} model. Use a ViT,"
                " DeiT, Swin, DINOv2, CLIP or SigLIP checkpoint"
            )
        model = load_pretrained(AutoModel, checkpoint, config=config, may_lack=["pooler."])
        return cls(model, load_part(AutoImageProcessor, checkpoint))

    @property
    def is_swin(self) -> bool:
        return self.model.config.model_type == "swin"

    @property
    def batch_size(self) -> int:
        """A CPU is fastest while a batch's activations stay in its cache."""
        small = self.model.config.hidden_size < 256
        return 128 if self.model.device.type == "cuda" else 64 if small else 4

    @cached_property
    def patches(self) -> int:
        with torch.no_grad():
            return self(self.blank_pixels()).shape[1]

    def blank_pixels(self) -> Tensor:
        """Of one black picture, to learn shapes from."""
        return self.pixels([new_image("RGB", (256, 256))])

    def pixels(self, images: Sequence[Image]) -> Tensor:
        """[images, 3, height, width], resized and cropped but still bytes: a quarter to store."""
        batch = self.processor(images, do_rescale=False, do_normalize=False, return_tensors="pt")
        return batch["pixel_values"].to(torch.uint8)

    def read(self, sources: Iterable[Any], load: Callable[[Any], Image]) -> Iterator[Tensor]:
        """Each one's pixels. A picture shrinks as it arrives, so few large ones are ever held."""
        threads = min(torch.get_num_threads(), 8)  # more only queue for the interpreter
        waiting: deque[Future[Tensor]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for source in sources:
                waiting.append(pool.submit(lambda each: self.pixels([load(each)]), source))
                if len(waiting) > 2 * threads:
                    yield waiting.popleft().result()
            yield from (each.result() for each in waiting)

    def normalise(self, pixels: Tensor) -> Tensor:
        """The rest of the processor's work, done on the model's device."""
        values, processor = pixels.to(self.model.device).float(), self.processor
        if processor.do_rescale:
            values = values * processor.rescale_factor
        if processor.do_normalize:
            mean, std = (
                constant(tuple(np.ravel(each).tolist()), values.device).view(-1, 1, 1)
                for each in (processor.image_mean, processor.image_std)
            )
            values = (values - mean) / std
        return values.to(self.model.dtype)

    def __call__(self, pixels: Tensor) -> Tensor:
        """[images, patches, width]"""
        values = self.normalise(pixels)
        if self.is_swin:
            return swin_features(self.model, values)
        return self.model(pixel_values=values).last_hidden_state

    @property
    def _pooling_head(self) -> Any:
        """SigLIP's, whose vector lies in the same space as its text tower's."""
        is_siglip = self.model.config.model_type == "siglip_vision_model"
        tower = getattr(self.model, "vision_model", self.model)
        return getattr(tower, "head", None) if is_siglip else None

    def pooled(self, features: Tensor) -> Tensor:
        """[images, width]: one vector for each image, which is the mean unless there is a head."""
        features = features.to(self.model.device, self.model.dtype)
        return features.mean(1) if self._pooling_head is None else self._pooling_head(features)

"""Pretrained vision encoders, and the pixels that each one expects."""

import hashlib
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel

from legenda.captioner.loading import load_pretrained
from legenda.data.images import load_image
from legenda.errors import LegendaError


class Encoder:
    """A vision model with its `transformers` image processor."""

    def __init__(self, model: Any, processor: Any) -> None:
        self.model = model
        self.processor = processor

    @classmethod
    def pretrained(cls, checkpoint: str) -> "Encoder":
        config = AutoConfig.from_pretrained(checkpoint)
        config = getattr(config, "vision_config", config)  # of CLIP and SigLIP, just the one tower
        if not (hasattr(config, "patch_size") and hasattr(config, "hidden_size")):
            raise LegendaError(
                f"{checkpoint} can't be an encoder: it is a {config.model_type} model. Use a ViT,"
                " DeiT, Swin, DINOv2, CLIP or SigLIP checkpoint"
            )
        model = load_pretrained(AutoModel, checkpoint, config=config, may_lack=["pooler."])
        return cls(model, AutoImageProcessor.from_pretrained(checkpoint))

    @property
    def batch_size(self) -> int:
        """A CPU is fastest while a batch's activations stay in its cache."""
        small = self.model.config.hidden_size < 256
        return 4 if self.model.device.type == "cpu" and not small else 64

    def pixels(self, images: Sequence[Image]) -> Tensor:
        """[images, 3, height, width], resized and cropped but still bytes: a quarter to store."""
        batch = self.processor(images, do_rescale=False, do_normalize=False, return_tensors="pt")
        return batch["pixel_values"].to(torch.uint8)

    def normalise(self, pixels: Tensor) -> Tensor:
        """The rest of the processor's work, done on the model's device."""
        values, processor = pixels.to(self.model.device).float(), self.processor
        if processor.do_rescale:
            values = values * processor.rescale_factor
        if processor.do_normalize:
            mean, std = (
                values.new_tensor(each).view(-1, 1, 1)
                for each in (processor.image_mean, processor.image_std)
            )
            values = (values - mean) / std
        return values

    def __call__(self, pixels: Tensor) -> Tensor:
        """[images, patches, width]"""
        return self.model(pixel_values=self.normalise(pixels)).last_hidden_state

    def pixels_key(self) -> str:
        """Changes whenever `pixels` could: with the processor, or with the code that feeds it."""
        digest = hashlib.sha256(self.processor.to_json_string().encode())
        for source in (inspect.getfile(load_image), __file__):
            digest.update(Path(source).read_bytes())
        return digest.hexdigest()[:16]

    def features_key(self) -> str:
        """Changes whenever the features could, but not when the weights move to another folder."""
        digest = hashlib.sha256(f"{self.model.config.model_type} {self.pixels_key()}".encode())
        for name, weight in self.model.named_parameters():
            if "pooler." not in name:  # unused, and random where the checkpoint has none
                digest.update(weight.detach().cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

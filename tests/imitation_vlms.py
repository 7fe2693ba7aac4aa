"""Remote code with the interfaces of ViTucano and Phi-3 Vision, for transformers 4.45.

The models are not theirs: each shows a tiny language model the image's mean colour.
"""

import torch
from PIL import Image, ImageStat
from transformers import (
    BatchFeature,
    DynamicCache,
    LlamaConfig,
    LlamaForCausalLM,
    ProcessorMixin,
)

DynamicCache().get_max_length()  # Phi-3's code calls this, and transformers 5 no longer has it
print("remote code may write to standard output")


def colour(image):
    return torch.tensor(ImageStat.Stat(image).mean) / 16 - 8


class ImitationConfig(LlamaConfig):
    model_type = "imitation"


class Sighted(LlamaForCausalLM):
    config_class = ImitationConfig

    def embed(self, tokens, pixels):
        """A negative token marks the image's place."""
        embedded = self.get_input_embeddings()(tokens.clamp(min=0))
        embedded[tokens < 0] = pixels.repeat(embedded.shape[-1])[: embedded.shape[-1]]
        return embedded


class LikeVitucano(Sighted):
    def chat(self, prompt, tokenizer=None, image=None, max_new_tokens=512, temperature=0):
        assert not image.startswith("http")
        tokens = torch.tensor([[-200, *tokenizer(prompt).input_ids]])
        answer = self.generate(
            inputs_embeds=self.embed(tokens, colour(Image.open(image))),
            do_sample=temperature > 0,
            temperature=temperature,
            max_new_tokens=max_new_tokens,
        )
        return tokenizer.decode(answer[0], skip_special_tokens=True), 0.0


class LikePhi3(Sighted):
    def generate(self, input_ids, pixel_values, **options):
        embedded = self.embed(input_ids, pixel_values)
        return super().generate(input_ids.clamp(min=0), inputs_embeds=embedded, **options)


class LikePhi3Processor(ProcessorMixin):
    attributes = ["tokenizer"]  # noqa: RUF012
    tokenizer_class = "AutoTokenizer"

    def __init__(self, tokenizer):
        super().__init__(tokenizer)

    def __call__(self, text, images, return_tensors):
        before, after = (self.tokenizer(part).input_ids for part in text.split("<|image_1|>"))
        assert before[-1] == self.tokenizer.convert_tokens_to_ids("user")
        tokens = torch.tensor([[*before, -1, *after]])
        return BatchFeature({"input_ids": tokens, "pixel_values": colour(*images)})

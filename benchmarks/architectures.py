"""The paper's architectures, for benchmarks that run them with random weights."""

import transformers as hf

ENCODERS = {
    "swin": hf.SwinConfig(embed_dim=128, depths=[2, 2, 18, 2], num_heads=[4, 8, 16, 32]),
    "vit": hf.ViTConfig(),
    "deit": hf.ViTConfig(),  # the paper's DeiT is a ViT-B with other weights
    "siglip": hf.SiglipVisionConfig(),
    "clip": hf.CLIPVisionConfig(patch_size=16),
    "dinov2": hf.Dinov2Config(image_size=518),
}
JOINED = {"is_decoder": True, "add_cross_attention": True}
DECODERS = {
    "bert6": hf.BertConfig(vocab_size=29794, num_hidden_layers=6, **JOINED),
    "bert12": hf.BertConfig(vocab_size=29794, **JOINED),
    "gpt2": hf.GPT2Config(**JOINED),
}

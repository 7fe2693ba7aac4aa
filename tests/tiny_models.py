"""Random checkpoints of each architecture, small enough to train in a test."""

import numpy as np
import torch
import transformers as hf
from PIL import Image

from legenda.captioner.settings import Recipe
from legenda.demo.vocabulary import byte_pairs, word_pieces

CAPTIONS = [
    "Um homem segura um guarda-chuva na grama.",
    "Dois cães correm.",
    "Uma avó, de vestido azul, bebe um copo d'água.",
    "A menina pula na praia com três amigas.",
]
SIZES = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
PICTURE = {"height": 32, "width": 32}


def picture(seed, size=(40, 30)):
    noise = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize(size, Image.Resampling.NEAREST)


def recipe(**changes):
    return Recipe(
        **{
            "epochs": 2,
            "batch_images": 4,
            "learning_rate": 0.003,
            "warmup_steps": 0,
            "weight_decay": 0.01,
            "max_tokens": 60,
            "freeze_encoder": False,
            "decoder_layers": None,
            "cut_vocabulary": False,
            "select_by": "cider_d",
            "validation_beams": 1,
            "precision": "fp32",
        }
        | changes
    )


def _encoder(kind):
    vision = {"hidden_size": 32, "image_size": 32, "patch_size": 8, **SIZES}
    text = {"hidden_size": 32, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1, **SIZES}
    square = hf.ViTImageProcessor(size=PICTURE)
    crop = {"size": {"shortest_edge": 36}, "crop_size": PICTURE}
    match kind:
        case "vit":
            return hf.ViTForImageClassification(hf.ViTConfig(**vision)), square
        case "deit":
            processor = hf.DeiTImageProcessor(size={"height": 36, "width": 36}, crop_size=PICTURE)
            return hf.DeiTModel(hf.DeiTConfig(**vision)), processor
        case "swin":
            shape = {"depths": [1, 2], "num_heads": [2, 2], "window_size": 2, "embed_dim": 24}
            return hf.SwinModel(hf.SwinConfig(image_size=32, **shape)), square
        case "dinov2":
            return hf.Dinov2Model(hf.Dinov2Config(**vision)), hf.BitImageProcessor(**crop)
        case "clip":
            config = hf.CLIPConfig(vision_config=vision, text_config=text)
            return hf.CLIPModel(config), hf.CLIPImageProcessor(**crop)
        case "siglip":
            tokenizer = word_pieces(CAPTIONS)
            text |= {"vocab_size": len(tokenizer)}
            config = hf.SiglipConfig(vision_config=vision, text_config=text)
            return hf.SiglipModel(config), hf.SiglipImageProcessor(size=PICTURE), tokenizer


def _decoder(kind):
    tokenizer = (byte_pairs if kind == "gpt2" else word_pieces)([*CAPTIONS, "xyz (1: k)"])
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 32, **SIZES}
    match kind:
        case "bert":
            return hf.BertForMaskedLM(hf.BertConfig(**sizes)), tokenizer
        case "headless":
            return hf.BertModel(hf.BertConfig(**sizes)), tokenizer
        case "roberta":
            return hf.RobertaForMaskedLM(hf.RobertaConfig(**sizes, pad_token_id=0)), tokenizer
        case "gpt2":  # with GPorTuguese-2's wrong end token
            wrong = {"bos_token_id": len(tokenizer) - 1, "eos_token_id": len(tokenizer) - 1}
            shape = {"n_embd": 32, "n_layer": 2, "n_head": 2, "vocab_size": len(tokenizer)}
            return hf.GPT2LMHeadModel(hf.GPT2Config(**shape, **wrong)), tokenizer


def write_checkpoint(folder, kind):
    torch.manual_seed(0)
    for part in _encoder(kind) or _decoder(kind):
        part.save_pretrained(folder)
    return str(folder)

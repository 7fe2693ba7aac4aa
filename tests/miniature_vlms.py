"""Random miniatures of PaliGemma and Llama 3.2 Vision, built from their real classes."""

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SPECIAL = ["<pad>", "<s>", "</s>", "<unk>", "<|eot|>", "<|python_tag|>", "<image>", "<|image|>"]
PROMPT_WORDS = ["caption", "pt", "user", "assistant"]
WORDS = [*SPECIAL, *PROMPT_WORDS, *(f"w{number}" for number in range(52))]
LAYERS = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
TEXT = LAYERS | {
    "vocab_size": len(WORDS),
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VISION = LAYERS | {"image_size": 16, "patch_size": 8}
SIZE = {"height": 16, "width": 16}


def photos(folder):
    """Four files of different shapes and colours."""
    files, random = [], np.random.default_rng(0)
    for number, size in enumerate([(16, 16), (40, 16), (16, 30), (33, 33)]):
        files.append(folder / f"{number}.png")
        blocks = random.integers(0, 256, (2, 2, 3), dtype=np.uint8)
        Image.fromarray(blocks).resize(size).save(files[-1])
    return files


def tokenizer(starts=True):
    """One token a word. With `starts` it puts <s> first, as Llama's does."""
    core = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    core.add_special_tokens(SPECIAL)
    if starts:
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    names = dict(zip(["pad_token", "bos_token", "eos_token", "unk_token"], SPECIAL, strict=False))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **names)


def save(folder, model, processor):
    """Weights large enough, and gates open enough, that the answer depends on the image."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if "norm" not in name:
            torch.nn.init.normal_(weight, mean=float(name.endswith("gate")), std=0.3)
    model.generation_config.suppress_tokens = [WORDS.index(word) for word in PROMPT_WORDS]
    model.generation_config.suppress_tokens += [0, 1, 3, 5, 6, 7]
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def paligemma(folder):
    config = transformers.PaliGemmaConfig(
        vision_config=VISION | {"num_attention_heads": 2, "vision_use_head": False},
        text_config=TEXT | {"head_dim": 32},
        image_token_index=WORDS.index("<image>"),
        projection_dim=64,
        hidden_size=64,
        tie_word_embeddings=False,
    )
    pixels = transformers.SiglipImageProcessor(size=SIZE)
    pixels.image_seq_length = 4
    processor = transformers.PaliGemmaProcessor(pixels, tokenizer(starts=False))
    return save(folder, transformers.PaliGemmaForConditionalGeneration(config), processor)


def llama(folder):
    vision = {"attention_heads": 2, "num_global_layers": 1, "intermediate_layers_indices": [0]}
    config = transformers.MllamaConfig(
        vision_config=VISION | vision | {"vision_output_dim": 128},
        text_config=TEXT | {"cross_attention_layers": [1], "eos_token_id": [2, 4]},
        image_token_index=WORDS.index("<|image|>"),
    )
    template = (
        "{{ bos_token }}user {% for part in messages[0].content %}{{ part.text or '<|image|>' }}"
        "{% endfor %}<|eot|>{% if add_generation_prompt %}assistant{% endif %}"
    )
    pixels = transformers.MllamaImageProcessor(size=SIZE)
    processor = transformers.MllamaProcessor(pixels, tokenizer(), chat_template=template)
    return save(folder, transformers.MllamaForConditionalGeneration(config), processor)

"""Tiny random stand-ins for the paper's scorers, with the quirks that the real ones have."""

from pathlib import Path

import torch

from legenda.core.files import write_json

LETTERS = "abcdefghijklmnopqrstuvwxyzáàâãçéêíóôõú"
CHARACTERS = [*LETTERS, *LETTERS.upper(), *"0123456789.,;!?-'"]
WORDS = ["um", "uma", "Um", "Uma", "de", "em", "na", "no", "com", "homem", "mulher", "cachorro"]
PIECES = list(dict.fromkeys([*WORDS, *CHARACTERS, *(f"##{each}" for each in CHARACTERS)]))
TINY = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32}


def _vocabulary(special):
    return {piece: index for index, piece in enumerate([*special, *PIECES])}


def build_bertimbau(folder: Path) -> Path:
    """Twelve cased layers without a pooler, and a tokenizer that states no maximum length."""
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    vocabulary = _vocabulary(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(vocabulary), num_hidden_layers=12, **TINY)
    config.initializer_range = 0.1  # so that each layer changes the vectors
    BertForMaskedLM(config).save_pretrained(folder)
    return folder


def build_capivara(folder: Path) -> Path:
    """An XLM-RoBERTa text tower with dropout, saved as open_clip 2.22 saved it."""
    from open_clip import CustomTextCLIP
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast, XLMRobertaConfig

    vocabulary = _vocabulary(["<s>", "<pad>", "</s>", "<unk>"])
    backend = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=backend, **special).save_pretrained(folder)

    tower = (folder / "xlm-roberta").resolve()  # a config and no weights
    XLMRobertaConfig(vocab_size=len(vocabulary), num_hidden_layers=2, **TINY).save_pretrained(tower)
    names = {"hf_model_name": str(tower), "hf_tokenizer_name": str(folder.resolve())}
    vision = {"image_size": 32, "patch_size": 16, "layers": 1, "width": 32, "head_width": 16}
    torch.manual_seed(0)
    current = {"hf_proj_type": "mlp", "hf_pooler_type": "mean_pooler", "hf_model_pretrained": False}
    weights = CustomTextCLIP(4, vision, names | current).state_dict()
    weights["text.transformer.embeddings.position_ids"] = torch.arange(512)[None]
    torch.save(weights, folder / "open_clip_pytorch_model.bin")
    old = names | {"proj": "mlp", "pooler_type": "mean_pooler"}
    config = {"embed_dim": 4, "vision_cfg": vision, "text_cfg": old}
    write_json(folder / "open_clip_config.json", {"model_cfg": config})
    return folder


def build_siglip(folder: Path, name: str) -> Path:
    """SigLIP 2 as open_clip has it under this hub name.

    Its tokenizer is named by the repository, which has no config.json. The text tower reads the
    padding too, and pools the last position.
    """
    from open_clip import CustomTextCLIP
    from safetensors.torch import save_file
    from transformers import GemmaTokenizer

    pieces = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *CHARACTERS]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = GemmaTokenizer(vocabulary, merges=[], add_bos_token=False, add_eos_token=True)
    tokenizer.save_pretrained(folder)
    text = {"context_length": 64, "vocab_size": len(pieces), "width": 32, "heads": 2, "layers": 1}
    text |= {"no_causal_mask": True, "pool_type": "last", "proj_bias": True}
    text |= {"hf_tokenizer_name": name, "tokenizer_kwargs": {"clean": "canonicalize"}}
    vision = {"image_size": 32, "patch_size": 16, "layers": 1, "width": 32, "head_width": 16}
    config = {"embed_dim": 4, "init_logit_bias": -10, "vision_cfg": vision, "text_cfg": text}
    torch.manual_seed(0)
    weights = CustomTextCLIP(**config).state_dict()
    weights["visual.proj"] *= -1  # this seed's cosines are negative, and would all score 0
    save_file(weights, folder / "open_clip_model.safetensors")
    write_json(folder / "open_clip_config.json", {"model_cfg": config | {"custom_text": True}})
    return folder

"""The miniatures' tokenizers. Both can spell any Portuguese word."""

import json
import re
import string
from collections.abc import Sequence

from tokenizers import ByteLevelBPETokenizer
from transformers import BertTokenizer, GPT2Tokenizer

ACCENTED = "áàâãçéêíóôõúü"
LETTERS = string.ascii_letters + string.digits + ACCENTED + ACCENTED.upper()
ENDING = re.compile(r"(?<=\w{4})(ndo|s)$")


def word_pieces(captions: Sequence[str]) -> BertTokenizer:
    """Cased, with gerunds and plurals in two pieces and, like BERTimbau's, no length limit.

    The pieces come from a rule, because the library's trainer gives others on each run.
    """
    words = set(re.findall(r"\w+", " ".join(captions)))
    pieces = {ENDING.sub("", word) for word in words} | {"##ndo"}
    pieces |= {*string.punctuation, *LETTERS, *(f"##{letter}" for letter in LETTERS)}
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(pieces)]
    return BertTokenizer({token: id for id, token in enumerate(tokens)}, do_lower_case=False)


def byte_pairs(captions: Sequence[str]) -> GPT2Tokenizer:
    """Byte-level BPE whose end-of-text token is number 0, with no pad token."""
    learner = ByteLevelBPETokenizer()
    learner.train_from_iterator(
        captions, vocab_size=460, special_tokens=["<|endoftext|>"], show_progress=False
    )
    learned = json.loads(learner.to_str())["model"]
    return GPT2Tokenizer(learned["vocab"], [tuple(pair) for pair in learned["merges"]])

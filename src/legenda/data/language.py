"""Whether a caption's accents are garbled, and which language it is in."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from legenda.core.errors import listing
from legenda.data.read.cells import CaptionRow

_UNUSUAL = re.compile("[^ -~áàâãçéêíóôõú]")
_CAPITALS_END = re.compile(r"(?<=[A-ZÇ]{2})[À-Ú](?=[”’»…](?!\w))")  # “MAÇÃ” only looks garbled
_WORD = re.compile("[a-zà-ÿ]+")
_COMMAND_ADVICE = "Name the file's real encoding with --encoding, or export it again as UTF-8"

PORTUGUESE = "Portuguese"
# Short, model-written lists of function words, without those that Portuguese shares ("a", "de").
_LISTS = {
    PORTUGUESE: "um uma uns umas o os e é em na nas no nos do da dos das ao aos à com sem seu sua"
    " seus suas dois duas ele ela eles elas não são estão há enquanto pelo pela num numa",
    "English": "the an of in on is are with and to at his her their two while",
    "Spanish": "un una unos unas el los las la y en con del al su sus están",
    "French": "un une la le les des du en et est dans sur avec",
    "Italian": "un una la le con del al su il gli di che della nel sul",
    "German": "ein eine einem einer der die und mit auf",
}
_FUNCTION_WORDS = {language: set(words.split()) for language, words in _LISTS.items()}
_PORTUGUESE = _FUNCTION_WORDS[PORTUGUESE]
_FOREIGN = set().union(*_FUNCTION_WORDS.values()) - _PORTUGUESE


def is_garbled(caption: str) -> bool:
    """True for text that was once decoded wrongly: "portÃ£o", or "port\\ufffdo"."""
    # ftfy's test is slow, and nearly every caption holds only plain Portuguese letters.
    if not _UNUSUAL.search(caption):
        return False
    from ftfy.badness import is_bad

    return "\ufffd" in caption or is_bad(_CAPITALS_END.sub("A", caption))


def garbled_rows(rows: Iterable[CaptionRow], advice: str = _COMMAND_ADVICE) -> str:
    """For a message: where accents are garbled and what to do, or "" if nowhere."""
    if not (garbled := [row for row in rows if is_garbled(row.caption)]):
        return ""
    return (
        f"garbled accents, as in {garbled[0].caption[:80]!r}, at"
        f" {listing(row.place for row in garbled)}. {advice}"
    )


def is_foreign(caption: str) -> bool:
    """True when other languages' function words prevail, or when it has no Latin letter."""
    words = set(_WORD.findall(caption.lower()))
    return not words or len(words & _FOREIGN) > len(words & _PORTUGUESE)


def language_of(captions: Sequence[str]) -> str | None:
    """The language of most of the captions, or None if their words do not tell."""
    sample = [text.lower() for text in captions[:: len(captions) // 300 + 1] if text]
    votes = Counter[str]()
    for text in sample:
        if words := set(_WORD.findall(text)):
            found = {language: len(words & known) for language, known in _FUNCTION_WORDS.items()}
            most = max(found.values())
            votes.update(language for language, n in found.items() if n == most > 0)
        elif any(map(str.isalpha, text)):
            votes["another script"] += 1
    return next((language for language, n in votes.most_common(1) if n > len(sample) / 2), None)

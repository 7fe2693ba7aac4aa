"""Captions without pictures: reading them, and keeping out those of the dataset's own pictures."""

import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from posixpath import basename

from legenda.core.errors import LegendaError
from legenda.core.records import SplitCaptions
from legenda.data.language import garbled_rows, language_of
from legenda.data.read.captions import by_image, naming, read
from legenda.data.read.cells import CaptionRow, Column, RawTable
from legenda.data.read.columns import NO_HEADER
from legenda.data.read.ids import image_key, is_picture, match_ids
from legenda.data.read.plain import plain_captions
from legenda.data.read.rows import Reading, read_rows_of, require_named
from legenda.data.settings import ColumnNames
from legenda.metrics.tokens import words

MOST_CAPTIONS = 1_000_000

Entries = dict[str, list[str]]  # a picture's id -> its captions


def read_text_only(file: Path, encoding: str, columns: ColumnNames, source: str) -> Entries:
    """Any caption file, or one with a caption on each line or row. Each then stands alone."""
    rows = [] if columns.get("image") else _without_ids(file, encoding, source)
    if not rows:
        rows = (reading := _with_ids(file, encoding, columns)).rows
        with naming(f"data.columns.{source}-text"):
            require_named(columns, [reading])
    with naming(file):
        _require_within_limit(len(rows))
        advice = (
            f"Like the dataset, it is read in data.encoding, which is {encoding}. Export it again"
            " in that encoding"
        )
        if fault := garbled_rows(rows, advice):
            raise LegendaError(fault)
    return by_image(row for row in rows if words(row.caption))


def _require_within_limit(captions: int) -> None:
    if captions > MOST_CAPTIONS:
        raise LegendaError(f"it has {captions:,} captions, and the limit is {MOST_CAPTIONS:,}")


def _with_ids(file: Path, encoding: str, columns: ColumnNames) -> Reading:
    try:
        return read(file, encoding, columns)
    except LegendaError as error:
        if NO_HEADER not in str(error):
            raise
        raise LegendaError(
            f"{error}. If no column names pictures, keep only the captions'"
        ) from None


def _without_ids(file: Path, encoding: str, source: str) -> list[CaptionRow]:
    with naming(file):
        if not (lines := plain_captions(file, encoding)):
            return []
        _require_within_limit(len(lines))
        ids = Column("image", [f"{source}-line-{n}.jpg" for n in range(len(lines))])
        table = RawTable(list(lines), [ids, Column("caption", [*lines.values()])])
        rows = read_rows_of(table, "caption", {}).rows
    told = f"{len(rows):,} different captions without ids, from {rows[0].place} on"
    print(f"{file}: {told}", file=sys.stderr)
    return rows


def require_language(text: Entries, train: Mapping[str, Sequence[str]]) -> None:
    found, wanted = (language_of([x for each in s.values() for x in each]) for s in (text, train))
    if found and wanted and found != wanted:
        raise LegendaError(f"these captions are in {found}, and the source's are in {wanted}")


def unseen(
    text: Entries, sources: Mapping[str, SplitCaptions], listed: Collection[str] = ()
) -> Entries:
    """Without the dataset's own pictures: a held-out one would leak, and the rest are learned.

    They are known by their ids or, under any other, by most of their captions. `listed` has the ids
    before validation, which drops a training picture that is a held-out one's copy.
    """
    splits = [split for source in sources.values() for split in source.values()]
    images = {image for split in splits for image in split}
    names = set(map(_name, [*images, *listed]))
    matched = match_ids(text, images) | match_ids(text, listed)
    held_out = {
        tuple(words(caption))
        for source in sources.values()
        for split in ("val", "test")
        for captions in source[split].values()
        for caption in captions
    }
    return {
        entry: captions
        for entry, captions in text.items()
        if entry not in matched
        and _name(entry) not in names
        and 2 * sum(tuple(words(each)) in held_out for each in captions) < len(captions)
    }


def set_apart(text: Entries, source: str) -> Entries:
    """Sources share a picture that has one file name in both. A mere 101 may be a row's number."""
    return {x if is_picture(x) else f"{source}/{x}": captions for x, captions in text.items()}


def _name(image: str) -> str:
    return basename(image_key(image)).casefold()

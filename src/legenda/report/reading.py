"""Reads anyone's results table, as a program or a spreadsheet saved it."""

import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from legenda.core.errors import LegendaError, listing
from legenda.core.records import SystemId
from legenda.data.read.columns import plain
from legenda.data.read.delimited import TITLE_ROWS, possible_headers, rows_below
from legenda.data.read.formats import read_text
from legenda.metrics.registry import METRICS
from legenda.metrics.results import HUMAN, Result
from legenda.report.rows import (
    NAME_COLUMNS,
    TEXT_COLUMN,
    TextCaptions,
    has_one_source,
    learner,
    pairing_of,
)

MAX_ROWS = 500  # beyond this the plots cannot be read
MAX_SOURCES = 6
MAX_NAME = 80

BASELINES = ("consensus", "nearest")  # as the pipeline names them in its results.csv

_COLUMNS = [*NAME_COLUMNS, *METRICS, TEXT_COLUMN]
_HEADERS = {plain(column): column for column in _COLUMNS}
_HEADERS |= {plain(metric.title): name for name, metric in METRICS.items()} | {"cider": "cider_d"}
# The paper's own headings.
_HEADERS |= {"c": "cider_d", "b4": "bleu4", "rl": "rouge_l", "m": "meteor"}
_HEADERS |= {"bs": "bertscore", "cs": "clipscore"}
_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = re.compile(r"[+-]?(\d{1,4}([.,]\d*)?|[.,]\d+)(e[+-]?0*\d)?", re.IGNORECASE)


def read_results(path: Path, encoding: str = "utf-8") -> list[Result]:
    return read_results_and_text(path, encoding)[0]


def read_results_and_text(path: Path, encoding: str = "utf-8") -> tuple[list[Result], TextCaptions]:
    try:
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise LegendaError("workbooks are not read. Save the sheet as CSV")
        rows, text_captions = _rows(read_text(path, encoding).split("\n"))
        return _with_pairs(rows), text_captions
    except LegendaError as error:
        raise LegendaError(f"{path}: {error}") from None


def _rows(lines: list[str]) -> tuple[list[Result], TextCaptions]:
    text_captions: dict[tuple[str, str], int] = {}
    rows: dict[tuple[str, str, str], Result] = {}
    spellings: dict[str, str] = {}  # "Native" and "native" are one source
    for n, record in _records(lines):
        names = [_name(record[column], n) for column in NAME_COLUMNS]
        system, trained_on, tested_on = (
            spellings.setdefault(normalize("NFKC", x).casefold().rstrip("."), x) for x in names
        )
        if trained_on.lower() in _MISSING:
            trained_on = ""
        if not (system and tested_on):
            raise LegendaError(f"line {n} needs a system and a tested_on. Fill it in or delete it")
        if (system, trained_on, tested_on) in rows:
            raise LegendaError(f"line {n} repeats {system},{trained_on},{tested_on}. Keep one")
        if len(rows) == MAX_ROWS:
            raise LegendaError(f"there are more than {MAX_ROWS} rows. Split the table")
        scores = {
            metric: _score(record[metric], metric, n)
            for metric in METRICS
            if record.get(metric, "").lower() not in _MISSING
        }
        row = Result(_system(system, trained_on), tested_on, scores)
        rows[system, trained_on, tested_on] = row
        if count := _count(record.get(TEXT_COLUMN, ""), n):
            text_captions[learner(row.id)] = count
    if not any(row.scores for row in rows.values()):
        raise LegendaError(f"there is no score. Fill in a column of: {', '.join(METRICS)}")
    sources = {source for row in rows.values() for source in pairing_of(row) if source}
    if sum("+" not in source for source in sources) > MAX_SOURCES:
        raise LegendaError(f"there are more than {MAX_SOURCES} sources: {listing(sorted(sources))}")
    _warn_of_fractions(rows.values())
    return list(rows.values()), text_captions


def _system(name: str, trained_on: str) -> SystemId:
    if not trained_on:
        return SystemId(name, "human" if name.lower() == HUMAN else "outside")
    return SystemId(
        name, "baseline" if name in BASELINES else "model", tuple(trained_on.split("+"))
    )


def _records(lines: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    start, separator, header = _header(lines)
    columns = [_HEADERS.get(plain(cell)) for cell in header]
    for column in _COLUMNS:
        if columns.count(column) > 1:
            raise LegendaError(f"two columns are named {column}. Keep one")
    if unknown := [cell for cell in header if cell.strip() and plain(cell) not in _HEADERS]:
        print(f"Left out, as they name no metric: the columns {listing(unknown)}", file=sys.stderr)
    for n, raw in rows_below(lines, start, separator, header):
        cells = [" ".join(cell.split()) for cell in raw]
        cells += [""] * (len(header) - len(cells))
        yield n, {column: cell for column, cell in zip(columns, cells, strict=False) if column}


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    for n, line in enumerate(islice(lines, TITLE_ROWS), 1):
        for separator, cells in possible_headers(line):
            if {_HEADERS.get(plain(cell)) for cell in cells}.issuperset(NAME_COLUMNS):
                return n, separator, cells
    raise LegendaError(
        "there is no header with system, trained_on and tested_on."
        f" After those, name any of: {', '.join(METRICS)}"
    )


def _name(text: str, line: int) -> str:
    if len(text) > MAX_NAME:
        raise LegendaError(f"line {line} has a name of more than {MAX_NAME} characters. Shorten it")
    return re.sub(r"^'(?=[=+@-])", "", text)  # the mark that keeps a spreadsheet from running it


def _score(text: str, metric: str, line: int) -> float:
    """No score passes 1,000, so a comma can only be a decimal mark."""
    number = text.removesuffix("%").strip().replace("−", "-")
    highest = METRICS[metric].highest
    if not _NUMBER.fullmatch(number) or (score := float(number.replace(",", "."))) > highest:
        raise LegendaError(
            f"line {line}, {metric}: {text[:40]!r} is not a score, which is at most {highest:,g}."
            " Write it as 63.77"
        )
    return score


def _count(text: str, line: int) -> int:
    if text.lower() in _MISSING:
        return 0
    if not re.fullmatch("[0-9]{1,12}", text):
        raise LegendaError(
            f"line {line}, {TEXT_COLUMN}: {text[:40]!r} is not a count. Write it as 120000"
        )
    return int(text)


def _warn_of_fractions(rows: Collection[Result]) -> None:
    """Most libraries give scores from 0 to 1, and such a column would vanish in the drop's mean."""
    sure = {metric for row in rows for metric, score in row.scores.items() if score > 1}
    seen = {metric for row in rows for metric, score in row.scores.items() if score > 0}
    if small := sorted(seen - sure):
        print(
            f"warning: no score of {listing(small)} is above 1, but all are taken as x100."
            " If they are fractions, multiply them by 100",
            file=sys.stderr,
        )


def _with_pairs(rows: list[Result]) -> list[Result]:
    """Names such as swin-bertimbau are taken for encoder and decoder if they share a part."""
    pairs = {
        row.system: (parts[0], parts[1])
        for row in rows
        if has_one_source(row) and len(parts := row.system.split("-", 1)) == 2 and all(parts)
    }
    if all(len(set(axis)) == len(pairs) for axis in zip(*pairs.values(), strict=True)):
        return rows
    return [
        replace(row, id=replace(row.id, encoder=pair[0], decoder=pair[1]))
        if has_one_source(row) and (pair := pairs.get(row.system))
        else row
        for row in rows
    ]

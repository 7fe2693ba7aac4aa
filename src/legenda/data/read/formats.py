"""Each format of caption file as a table. Messages leave the file's name to the caller."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from legenda.core.errors import LegendaError, listing
from legenda.data.read.cells import Column, NoCaptionsError, NumberedRows, RawTable, table_of
from legenda.data.read.columns import (
    NO_HEADER,
    SPLITS,
    TITLE_ROWS,
    first_data_row,
    header_above,
    is_header,
    split_name,
)
from legenda.data.read.delimited import (
    cells_of,
    data_rows,
    possible_headers,
    refuse_cut_cells,
    rows_below,
)
from legenda.data.read.ids import EXTENSION, is_picture
from legenda.data.read.nested import json_lines_table, json_table, parse_json, records_table
from legenda.data.settings import ColumnNames, Role

MAX_UNPACKED_BYTES = 256 * 2**20
ARCHIVES = (".tar", ".tgz", ".zip", ".7z", ".rar")
OTHER_TABLES = (".xls", ".ods", ".numbers", ".arrow", ".docx", ".pdf")

_TOKEN = re.compile(r"([^\t]*?\S)#\d+(?:\s(.*))?")
_KAGGLE_HEADER = "image_name| comment_number| comment"
_KAGGLE = re.compile(r"([^|]+)\| \d+(?:\|$|\|? )(.*)")  # one real row lacks its second "|"
_SPACED = re.compile(
    rf"([\w/-]+{EXTENSION}|[\w/-]*\d[\w/-]*)(?::| [-–—])? +(?!\d+ )(\S.*)", re.IGNORECASE
)
_NAMES_A_PICTURE = re.compile(rf"\S+{EXTENSION}\b", re.IGNORECASE)


def format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(path: Path, encoding: str, named: ColumnNames, want: Role) -> RawTable:
    suffix = format_of(path)
    if suffix in ARCHIVES:
        raise LegendaError(f"{suffix[1:]} files are not read. Unpack it, and name the folder")
    if suffix in OTHER_TABLES or is_picture(suffix):
        raise LegendaError(f"{suffix} files are not read. Save the table as .xlsx or .csv")
    match suffix:
        case ".parquet":
            return _parquet(path)
        case ".xlsx":
            return _workbook(open_workbook(path), named)
        case ".json":
            return json_table(parse_json(read_text(path, encoding)), named.get(want, want))
        case ".jsonl" | ".ndjson":
            return json_lines_table(_filled(read_text(path, encoding).split("\n")))
    return _lines(read_text(path, encoding).split("\n"), named)


def read_text(path: Path, encoding: str) -> str:
    """A plain or gzipped file's text, with "\\n" for every line ending and no BOM."""
    try:
        # Files joined end to end have a BOM at each seam.
        return io.TextIOWrapper(io.BytesIO(_unpacked(path)), encoding).read().replace("\ufeff", "")
    except LookupError:
        raise LegendaError(f"'{encoding}' is no encoding. Try utf-8, cp1252 or utf-16") from None
    except UnicodeError as error:
        raise LegendaError(
            f"the file is not {encoding.upper()} ({error}). Save it as UTF-8, or name its encoding"
            " with data.encoding in params.yaml, or --encoding on the command line."
            " Excel writes CSV in cp1252, and Unicode text in utf-16"
        ) from None


def _unpacked(path: Path) -> bytes:
    if not path.is_file():
        raise LegendaError("there is no such file")
    _limit(path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            data = file.read(MAX_UNPACKED_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise LegendaError(f"this is not a whole gzip file ({error}). Copy it again") from None
    _limit(len(data))
    return data


def _limit(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise LegendaError(
            f"the file holds more than {MAX_UNPACKED_BYTES // 2**20} MiB when unpacked, which is"
            " the limit. Keep only the image and caption columns, or fewer rows"
        )


def _filled(lines: list[str], skip: int = 0) -> Iterator[tuple[int, str]]:
    return ((n, line) for n, line in enumerate(lines[skip:], skip + 1) if line.strip())


def _lines(lines: list[str], named: ColumnNames) -> RawTable:
    """A token file or a delimited table, whichever begins first."""
    top = list(islice(_filled(lines), TITLE_ROWS))
    if not top:
        return RawTable([], [])
    for n, line in top:
        # Kaggle's file has no quoting, unless a program has saved it again as ordinary CSV.
        if line.strip().lower() == _KAGGLE_HEADER and not any('|"' in each for each in lines):
            return _matched(lines, n, _KAGGLE, "<image>| <number>| <caption>")
        for separator, header in possible_headers(line):
            if is_header(header, named):
                return _delimited(lines, n, separator, header)
        if _TOKEN.fullmatch(line) and not _is_hashtag(line):
            # Lines above are a title, unless one looks like a damaged row.
            skip = next((i for i in range(n) if _looks_like_row(lines[i])), n - 1)
            return _matched(lines, skip, _TOKEN, "<image>#<number>, a tab and a caption")

    readings = {separator: [cells_of(line, separator) for _, line in top] for separator in "\t;|,"}
    starts = {x: row for x in readings if (row := first_data_row(readings[x])) is not None}
    spaced = _SPACED.fullmatch(top[0][1])
    if starts and not (spaced and is_picture(spaced[1]) and min(starts.values()) > 0):
        separator = min(starts, key=starts.__getitem__)
        above = header_above(readings[separator], starts[separator])
        if above is None:
            return _delimited(lines, 0, separator, [])
        return _delimited(lines, top[above][0], separator, readings[separator][above])
    if spaced:
        return _matched(lines, 0, _SPACED, "<image>, a space and a caption")
    raise NoCaptionsError(f"there is no header. The file begins {top[0][1][:60]!r}. {NO_HEADER}")


def _is_hashtag(line: str) -> bool:
    """Whether the "#1" of this line is in a caption, after the picture's name."""
    return bool(re.search(rf"{EXTENSION}[,;| ]", line.partition("#")[0], re.IGNORECASE))


def _looks_like_row(line: str) -> bool:
    return "\t" in line.strip() or bool(_NAMES_A_PICTURE.match(line) or re.match(r"\d{5}", line))


def _matched(lines: list[str], skip: int, pattern: re.Pattern[str], form: str) -> RawTable:
    places, images, captions = [], [], []
    for n, line in _filled(lines, skip):
        match = pattern.fullmatch(line)
        if not match or (line.count("\t") > 1 and re.search(r"#\d+\t", match[2] or "")):
            raise LegendaError(f"line {n} should be {form}, but is {line[:60]!r}")
        places.append(f"line {n}")
        images.append(match[1])
        captions.append(match[2] or "")
    return RawTable(places, [Column("image", images), Column("caption", captions)])


def _delimited(lines: list[str], header_line: int, separator: str, header: list[str]) -> RawTable:
    for n, line in enumerate(lines[: max(header_line - 1, 0)], 1):
        if first_data_row([cells := cells_of(line, separator)]) == 0 and any(
            map(is_picture, cells)
        ):
            raise LegendaError(f"line {n} is a row above the header. Move it below")
    rows = rows_below(lines, header_line, separator, header)
    table = table_of("line", header, rows)
    return replace(table, refuse_cut_cells=partial(refuse_cut_cells, lines, rows, separator))


def open_workbook(path: Path) -> Any:
    import openpyxl

    data = _unpacked(path)
    try:
        _limit(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise LegendaError(f"this is not an .xlsx workbook ({error}). Save it again") from None
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table
    return book


def _workbook(book: Any, named: ColumnNames) -> RawTable:
    known: dict[str, tuple[Sequence[Any], NumberedRows]] = {}  # sheet -> its header and rows
    unknown = known.copy()
    for sheet in book.worksheets:
        top = list(islice(sheet.iter_rows(values_only=True), TITLE_ROWS + 1))
        found, n = known, next((n for n, cells in enumerate(top) if is_header(cells, named)), None)
        if n is None:
            if (start := first_data_row(top)) is None:
                continue
            found, n = unknown, header_above(top, start)
        header, skip = ((), 0) if n is None else (top[n], n + 1)
        rows = islice(enumerate(sheet.iter_rows(values_only=True), 1), skip, None)
        found[sheet.title] = header, data_rows(rows, header)
    with_pictures = {  # a sheet of instructions may also have numbers beside sentences
        title: (header, rows)
        for title, (header, rows) in unknown.items()
        if any(is_picture(cell) for _, cells in rows[:TITLE_ROWS] for cell in cells)
    }
    return _joined_sheets(known or with_pictures or unknown)


def _joined_sheets(sheets: dict[str, tuple[Sequence[Any], NumberedRows]]) -> RawTable:
    if not sheets:
        raise NoCaptionsError(f"no sheet has a header. {NO_HEADER}")
    tables = {title: table_of("row", *sheet) for title, sheet in sheets.items()}
    if len(tables) == 1:
        return tables.popitem()[1]
    if not all(split_name(title) in SPLITS for title in tables):
        raise LegendaError(
            f"the sheets {listing(tables)} all hold captions."
            " Keep one, or name them train, val and test"
        )
    places = [f"{title}, {place}" for title, table in tables.items() for place in table.places]
    records = [
        {column.name: column.cells[n] for column in table.columns} | {"split": title}
        for title, table in tables.items()
        for n in range(len(table.places))
    ]
    return records_table(places, records)


def _parquet(path: Path) -> RawTable:
    import pyarrow as pa
    import pyarrow.parquet as pq

    gzipped = path.suffix.lower() == ".gz"
    try:
        file = pq.ParquetFile(io.BytesIO(_unpacked(path)) if gzipped else path)
        # Only text and single numbers are read: the rest may be gigabytes of pictures.
        wanted = [
            leaf.path
            for leaf in file.schema
            if leaf.logical_type.type == "STRING"
            or not (leaf.max_repetition_level or leaf.physical_type == "BYTE_ARRAY")
        ]
        batches, size = [], 0
        for batch in file.iter_batches(256, columns=wanted):
            _limit(size := size + batch.nbytes)  # its own header counts a repeated text only once
            batches.append(batch)
    except (pa.ArrowException, OSError) as error:
        raise LegendaError(f"this cannot be read as Parquet ({error})") from None
    records = [record for batch in batches for record in batch.to_pylist()]
    return records_table([f"row {n}" for n in range(1, len(records) + 1)], records)

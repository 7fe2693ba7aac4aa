"""Captions that name no pictures: one on each line of a text file, or in each row of a sheet."""

import re
from pathlib import Path

from legenda.core.errors import LegendaError, listing
from legenda.data.read.cells import blank, is_prose, mostly
from legenda.data.read.columns import CAPTION, TITLE_ROWS, rank, says
from legenda.data.read.formats import format_of, open_workbook, read_text
from legenda.data.read.ids import EXTENSION

Lines = dict[str, str]  # "line 12" -> its text

MOST_TITLES = 3  # lines

# No sentence has a sure id. One may begin with a number, so a likely id counts only if most do.
_SURE_ID = re.compile(rf"\t|\w\.[;|]\S|\w{EXTENSION}\b|^\S*(\d{{5}}|\w#\d)", re.IGNORECASE)
_LIKELY_ID = re.compile(r"^[\w/-]*\d[\w/-]*[,;|: ]|^[\w/-]+[,;|]\S|[,;|] ?[\w/-]*\d[\w/-]*$")
_LIST_MARK = re.compile(r"\(?\d{1,7}[.)](\s+|(?=[A-ZÀ-Ú][a-zà-ú ]))|[-*•–]\s+")
_LABEL = re.compile(r"\S+( \S+){0,2}(:| [-–—]) +\S")
_HEADING = re.compile(r"^#+ |:$")
_QUOTED = r'^ *"((?:[^"{}]|"")*+)"[,;\t ]*$|^(.*)$'


def plain_captions(path: Path, encoding: str) -> Lines:
    """Without titles, list marks and repeats. Empty if the file is of another layout."""
    match format_of(path):
        case ".xlsx":
            lines = _rows(path)
        case ".csv" | ".tsv" | ".txt" | ".md" | "" as suffix:
            lines = _lines(read_text(path, encoding), spanning=suffix == ".csv")
        case _:
            return {}
    if mostly(_LIST_MARK.match, [*lines.values()]):
        lines = {at: x[m.end() :] if (m := _LIST_MARK.match(x)) else x for at, x in lines.items()}
    texts = list(lines.values())
    if any(map(_names_columns, texts[:TITLE_ROWS])) or mostly(_has_id, texts):
        return {}
    # Taken for a part of its caption, an id would hide that the picture is held out.
    if places := [at for at, text in lines.items() if _SURE_ID.search(text)]:
        raise LegendaError(
            f"most captions stand alone, but {lines[places[0]][:60]!r} has an id or a second"
            f" column. Give every caption an id, or mend {listing(places, 3)}"
        )
    if len(labelled := list(filter(_LABEL.match, texts))) > max(len(texts) / 2, 1):
        raise LegendaError(
            f"most captions begin with a label, as in {labelled[0][:60]!r}. Delete the labels or,"
            " if they name pictures, write each as a file's name, as in `praia.jpg: Um barco.`"
        )
    lines = {at: x for at, x in lines.items() if is_prose(x) and not _HEADING.search(x)}
    punctuated = mostly(_is_finished, texts)
    for at, text in list(lines.items())[:MOST_TITLES]:
        opening = text.split()[0] + " "
        is_unlike = punctuated and sum(each.startswith(opening) for each in texts) == 1
        if _is_finished(text) or not (is_unlike or _looks_like_title(text)):
            break
        del lines[at]
    first = {text: at for at, text in reversed(lines.items())}
    return {at: text for at, text in lines.items() if first[text] == at}


def _lines(text: str, spanning: bool) -> Lines:
    """Commas are the caption's own: a spreadsheet that separates by ";" does not quote them."""
    if re.match(r",[^,\n]*\n0,", text):  # pandas numbers the rows, under no name
        text = re.sub(r"(?m)^\d*,", "", text)
    lines, n = {}, 1
    for match in re.finditer(_QUOTED.format("" if spanning else r"\n"), text, re.MULTILINE):
        cell = match[2].strip(",;\t ") if match[1] is None else match[1].replace('""', '"')
        if cell.strip():
            lines[f"line {n}"] = cell.strip().replace("\n", " ")
        n += 1 + match[0].count("\n")
    return lines


def _rows(path: Path) -> Lines:
    """As the lines of a TSV file."""
    lines = {}
    for sheet in open_workbook(path).worksheets:
        rows = list(sheet.iter_rows(values_only=True))
        is_numbered = [row[:1] for row in rows[:2]] == [(None,), (0,)]  # by pandas
        for n, row in enumerate(rows, 1):
            if cells := [" ".join(str(x).split()) for x in row[is_numbered:] if not blank(x)]:
                lines[f"{sheet.title}, row {n}"] = "\t".join(cells)
    return lines


def _names_columns(line: str) -> bool:
    names = re.split("[,;\t|]", line)
    return len(names) > 1 and any(rank(name, CAPTION) is not None for name in names)


def _has_id(line: str) -> bool:
    return bool(_SURE_ID.search(line) or _LIKELY_ID.search(line))


def _is_finished(line: str) -> bool:
    return line.rstrip('"”').endswith((".", "!", "?", "…")) and not line.startswith("#")


def _looks_like_title(line: str) -> bool:
    return line.startswith("#") or says("caption", line.split()[0])

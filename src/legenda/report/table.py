"""A table, and its CSV, Markdown and LaTeX. Whatever text it holds stays text in each."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from legenda.core.files import csv_cell
from legenda.core.records import SystemId
from legenda.report.wording import in_portuguese, say, say_number


@dataclass(frozen=True)
class Number:
    value: float
    digits: int = 2
    interval: tuple[float, float] | None = None
    rank: int = 0  # 1 to 3 for the best three of a column
    sd: float | None = None
    mark: str = ""  # a sign that the table's note explains

    def __str__(self) -> str:
        spread = "" if self.sd is None else f" ± {self._shown(self.sd)}"
        return self.mark + self._shown(self.value) + spread

    @property
    def bounds(self) -> str:
        separator = "; " if in_portuguese() else ", "
        return f"[{separator.join(map(self._shown, self.interval))}]" if self.interval else ""

    def _shown(self, value: float) -> str:
        return say_number(value, f"z,.{self.digits}f")


@dataclass(frozen=True)
class Marked:
    """A name, with a sign that the table's note explains."""

    text: str
    mark: str

    def __str__(self) -> str:
        return f"{self.text}{self.mark}"


Cell = str | Marked | Number | None


@dataclass(frozen=True)
class Panel:
    """The rows under one heading, such as one pairing."""

    heading: str
    rows: list[list[Cell]]
    signatures: list[str] = field(default_factory=list)
    systems: list[list[SystemId]] = field(default_factory=list)  # those behind each row


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    note: str
    columns: list[str]
    panels: list[Panel]
    panels_are: str = ""  # the CSV column for the panels' headings

    @property
    def signatures(self) -> list[str]:
        return list(dict.fromkeys(each for panel in self.panels for each in panel.signatures))

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        columns = zip(*(row for panel in self.panels for row in panel.rows), strict=True)
        return [any(isinstance(cell, Number) for cell in column) for column in columns]

    def caption(self, label: str) -> str:
        return " ".join(filter(None, [f"{self.title}.", self.note, label and f"({label})"]))


def write_table(table: Table, folder: Path, label: str) -> None:
    """Browsers guess a text file's encoding, so the Markdown marks its own and LaTeX is ASCII."""
    folder.mkdir(parents=True, exist_ok=True)
    # A spreadsheet that is set up for Portuguese expects semicolons, and needs the mark too.
    encoding, separator = ("utf-8-sig", ";") if in_portuguese() else ("utf-8", ",")
    with (folder / f"{table.name}.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(_records(table, label))
    (folder / f"{table.name}.md").write_text(markdown(table, label), encoding="utf-8-sig")
    (folder / f"{table.name}.tex").write_text(latex(table, label), encoding="ascii")


def _records(table: Table, label: str) -> list[list[object]]:
    """One number a cell: intervals and marks get columns of their own."""
    records = []
    for panel in table.panels:
        about = {say("Signature"): " ; ".join(panel.signatures), say("Label"): label}
        for row in panel.rows:
            record: dict[str, Cell] = {table.panels_are: panel.heading or None}
            for column, cell in zip(table.columns, row, strict=True):
                record[column] = cell
                record |= {f"{column} {part}": value for part, value in _parts(cell).items()}
            records.append(record | {key: text or None for key, text in about.items()})
    header = [
        key for key in records[0] if key in table.columns or any(each[key] for each in records)
    ]
    lines: list[Sequence[Cell]] = [header, *([each[key] for key in header] for each in records)]
    return [list(map(_in_csv, line)) for line in lines]


def _parts(cell: Cell) -> dict[str, Cell]:
    number = cell if isinstance(cell, Number) else Number(0)
    low, high, sd = (
        None if value is None else Number(value, number.digits)
        for value in (*(number.interval or (None, None)), number.sd)
    )
    return {
        say("low"): low,
        say("high"): high,
        say("sd"): sd,
        say("rank"): Number(number.rank, 0) if number.rank else None,
        say("mark"): (cell if isinstance(cell, Marked) else number).mark or None,
    }


def _in_csv(cell: Cell) -> object:
    if isinstance(cell, Number):
        return say_number(cell.value, f"z.{cell.digits}f").replace("−", "-")
    return csv_cell(cell.text if isinstance(cell, Marked) else cell, 0)


def _in_markdown(cell: Cell) -> str:
    if not isinstance(cell, Number):
        return re.sub(r"([\\`*_\[\]<>|&$~#@])", r"\\\1", " ".join(str(cell or "–").split()))
    number = _in_markdown(str(cell))
    stars = "***" if cell.rank == 1 else "**" if cell.rank else ""
    return f"{stars}{number}{stars} {cell.bounds}".strip()


def markdown(table: Table, label: str) -> str:
    rule = "|".join("--:" if numeric else ":--" for numeric in table.numeric)
    lines = [_in_markdown(table.caption(label))]
    for panel in table.panels:
        if panel.heading:
            lines += ["", f"**{_in_markdown(panel.heading)}**"]
        rows: list[Sequence[Cell]] = [table.columns, *panel.rows]
        header, *body = (f"| {' | '.join(map(_in_markdown, row))} |" for row in rows)
        lines += ["", header, f"|{rule}|", *body]
    for signature in table.signatures:
        lines += ["", f"{say('Signature')}: {_in_markdown(signature)}"]
    return "\n".join(lines) + "\n"


_LATEX: dict[int, str] = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after \\ they would be read as its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "→": r"$\rightarrow$",
        "−": "$-$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "†": r"\textsuperscript{\dag}",
        "‡": r"\textsuperscript{\ddag}",
        "º": r"\textordmasculine{}",
        "ª": r"\textordfeminine{}",
        '"': "''",  # Portuguese babel makes a command of it
        "–": "--",
        "—": "---",
        "“": "``",
        "”": "''",
        "‘": "`",
        "’": "'",
    }
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u0327", "`'^~\"c", strict=True))


def _ascii(character: str) -> str:
    """pdfLaTeX stops at a character that it has no glyph for, such as an emoji."""
    letters = unicodedata.normalize("NFKD", character)
    if letters.isascii():
        return letters.translate(_LATEX)
    if (
        len(letters) == 2
        and letters[0].isascii()
        and letters[0].isalpha()
        and letters[1] in _ACCENTS
    ):
        return rf"\{_ACCENTS[letters[1]]}{{{letters[0]}}}"
    return f"(U+{ord(character):04X})" if character.isalnum() else ""


def _in_latex(cell: Cell) -> str:
    if not isinstance(cell, Number):
        text = unicodedata.normalize("NFC", " ".join(str(cell or "–").split()))
        return "".join(_LATEX.get(ord(each)) or _ascii(each) for each in text)
    number = _in_latex(str(cell))
    if cell.rank:
        number = rf"\textbf{{\textit{{{number}}}}}" if cell.rank == 1 else rf"\textbf{{{number}}}"
    if not cell.interval:
        return number
    stacked = rf"{number}\\[-5pt]\tiny {_in_latex(cell.bounds)}"
    return r"\begin{tabular}[t]{@{}r@{}}" + stacked + r"\end{tabular}"


def latex(table: Table, label: str) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(map(_in_latex, cells)) + r" \\"

    caption = re.sub(r"^\w+ \d+\. ", "", table.caption(label))  # LaTeX numbers it
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}\centering\small",
        rf"\caption{{{_in_latex(caption)}}}\label{{tab:{table.name}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
        r"\toprule",
        line(table.columns),
    ]
    for panel in table.panels:
        lines.append(r"\midrule")
        if panel.heading:
            heading = rf"\emph{{{_in_latex(panel.heading)}}}"
            lines.append(rf"\multicolumn{{{len(table.columns)}}}{{l}}{{{heading}}} \\")
        lines += map(line, panel.rows)
    lines += [r"\bottomrule", r"\end{tabular}}"]
    for signature in table.signatures:
        text = _in_latex(signature).replace(r"\textbar{}", r"\textbar\allowbreak{}")
        lines.append(rf"\par{{\raggedright\tiny {say('Signature')}: {text}\par}}")
    return "\n".join([*lines, r"\end{table*}", ""])

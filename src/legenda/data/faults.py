"""What validation finds, and how it is told."""

from dataclasses import dataclass, field

import pandas as pd

SHOWN_ROWS = 10


@dataclass(frozen=True)
class Fault:
    what: str
    remedy: str
    rows: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(
            [f"- {self.what}", *(f"    {row}" for row in self.rows), f"  {self.remedy}"]
        )


def first_rows(table: pd.DataFrame, column: str) -> list[str]:
    """A line for each of the first rows, such as "native.csv, line 3: 'a caption'"."""
    first = table.head(SHOWN_ROWS)
    lines = [
        f"{at}: {str(cell)[:100]!r}" for at, cell in zip(first["place"], first[column], strict=True)
    ]
    return lines + [f"and {len(table) - SHOWN_ROWS:,} more"] * (len(table) > SHOWN_ROWS)

"""`legenda report` and `legenda explain` as functions. Each imports what it needs when called."""

from pathlib import Path
from typing import TYPE_CHECKING

from legenda.core.errors import LegendaError
from legenda.core.files import protect_inputs
from legenda.report.wording import OWN, Language, Wording

if TYPE_CHECKING:
    from legenda.captioner.explain import Explanation

_TITLE = b"<title>Legenda report"
_MADE = {
    "tables": (("table3", "table4", "table5", "mixed", "drop"), ("csv", "md", "tex")),
    "figures": (("drop", "drop_by_metric", "grid"), ("png", "pdf")),
}


def report(
    results: str | Path,
    out: str | Path,
    *,
    label: str = "",
    encoding: str = "utf-8",
    language: Language = "en",
    own_name: str = OWN,
) -> Path:
    """Write the tables and drop plots of a results table into a folder, and return its page.

    The table has the columns system, trained_on and tested_on, and any of the metrics.
    """
    from legenda.report.build import report_rows
    from legenda.report.reading import read_results_and_text

    results, out = Path(results), Path(out)
    wording = Wording.parse({"language": language, "own_name": own_name})
    rows, text_captions = read_results_and_text(results, encoding)
    if own_name != OWN and any(row.system == own_name for row in rows):
        raise LegendaError(f"{results} has a system named {own_name}. Choose another --own-name")
    made = [out / "drop.csv", out / "index.html"] + [
        out / folder / f"{name}.{kind}"
        for folder, (names, kinds) in _MADE.items()
        for name in names
        for kind in kinds
    ]
    if (out / "plots" / "own_curves.csv").exists():
        raise LegendaError(f"{out} holds the report that DVC keeps. Choose another --out")
    protect_inputs("--out", made, [results])
    ours = (out / "index.html").is_file() and _TITLE in (out / "index.html").read_bytes()
    if not ours and (path := next(filter(Path.exists, made), None)):
        raise LegendaError(f"the report would replace {path}. Move it, or choose another --out")
    for path in made:  # or a plot of the last table would pass for one of this table
        path.unlink(missing_ok=True)
    report_rows(rows, text_captions, out, label, wording)
    return out / "index.html"


def explain(
    model: str | Path,
    image: str | Path,
    out: str | Path,
    *,
    beams: int | None = None,
    length_penalty: float | None = None,
) -> "Explanation":
    """Caption a photo, and draw where the model looked for each word.

    The model is a folder, a hub name or a `models:/` URI. `out` is a PNG, PDF, SVG or JPEG file.
    """
    from legenda.core.checkpoints import require
    from legenda.core.records import RunRecord
    from legenda.data.images import load_image
    from legenda.report.attention import check_format, draw_attention, scale_note
    from legenda.tracking.uris import checkpoint_named

    check_format(out := Path(out))
    picture = load_image(Path(image))
    protect_inputs("--out", [out], [Path(image)])
    checkpoint = checkpoint_named(model)
    require("model", checkpoint)

    from legenda.captioner import explain as attention
    from legenda.captioner.model import Captioner

    how = {"beams": beams, "length_penalty": length_penalty}
    explanation = attention.explain(Captioner.load(checkpoint), picture, **how)
    record = RunRecord.find(Path(checkpoint))
    draw_attention(explanation, out, record.label if record else "", scale_note())
    return explanation

"""Let only sound data through."""

from pathlib import Path

from legenda.data.gate import validate
from legenda.data.images import ImageStore
from legenda.data.tables import CAPTIONS, Tables
from legenda.files import write_json
from legenda.params import Params
from legenda.systems import IMAGES, VALIDATED

DATA_DOCS = Path("reports/validation")


def run(params: Params) -> None:
    tables, store = Tables.load(CAPTIONS), ImageStore(IMAGES)
    sources = validate(tables, store, params.data.expect, DATA_DOCS, params.label)
    for source, splits in sources.items():
        write_json(VALIDATED / f"{source}.json", splits)
        print(f"{source}:", ", ".join(f"{len(images):,} {name}" for name, images in splits.items()))

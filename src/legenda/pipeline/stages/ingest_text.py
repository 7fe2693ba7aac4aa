"""Read one source's captions without pictures, and leave out those of the dataset's pictures."""

from legenda.core.errors import LegendaError
from legenda.core.files import write_json
from legenda.data.read.captions import naming
from legenda.data.read.tables import DatasetTables
from legenda.pipeline import paths
from legenda.pipeline.outputs import reading
from legenda.pipeline.params import Params
from legenda.pipeline.splits import load_splits
from legenda.pipeline.text_only import read_text_only, require_language, set_apart, unseen


def run(params: Params, source: str) -> None:
    file, data, sources = params.model.text[source], params.data, load_splits(params)
    listed = DatasetTables.load(paths.CAPTIONS).splits["image"]
    with reading(file):
        text = read_text_only(file, data.encoding, data.columns.get(f"{source}-text", {}), source)
    with naming(f"model.text.{source}"):
        require_language(text, sources[source]["train"])
        if not (kept := unseen(text, sources, listed)):
            raise LegendaError(f"{file} has captions only of the dataset's own pictures")
    write_json(paths.text_only(source), set_apart(kept, source))
    given, used = (sum(map(len, each.values())) for each in (text, kept))
    print(
        f"{source}: {used:,} captions without pictures. {given - used:,} are of the dataset's own"
    )

"""Draw the own model's attention on a few test images."""

from pathlib import Path

from legenda.attention import explain
from legenda.captioner.model import Captioner
from legenda.data.images import ImageStore
from legenda.files import read_json, write_json
from legenda.params import Params
from legenda.report.attention import draw_attention
from legenda.systems import IMAGES, VALIDATED, systems

FIGURES = 2  # for each source, as in the paper
FOLDER = Path("reports/attention")


def run(params: Params) -> None:
    images, search, records = ImageStore(IMAGES), params.model.search, []
    for model in systems(params, "own"):
        captioner, source = Captioner.load(model.model, search.precision), model.source
        ids = list(read_json(VALIDATED / f"{source}.json")["test"])
        # Evenly spaced, so that they are not picked for looking good.
        for n, image in enumerate(ids[:: max(1, len(ids) // FIGURES)][:FIGURES], 1):
            found = explain(captioner, images.open(image), **search.goal)
            file = f"{source}-{n}.png"
            draw_attention(found, FOLDER / file, params.label)
            records.append(
                {"file": file, "source": source, "image": image, "caption": found.caption}
            )
    write_json(FOLDER / "index.json", records)

"""Pack the images' original bytes into a few shards."""

from legenda.data.folder import folder_images
from legenda.data.hub import hub_images, pinned
from legenda.data.images import pack_images
from legenda.data.sources import image_source
from legenda.files import write_json
from legenda.params import Params
from legenda.systems import IMAGES


def run(params: Params) -> None:
    data = params.data
    if source := image_source(data):
        dataset = pinned(data.hub[source])
        pack_images(hub_images(dataset, data.limit), IMAGES)
        write_json(IMAGES / "origin.json", dataset.model_dump())
    else:
        # All of them, whatever the limit: which are used depends on the captions and splits.
        pack_images(folder_images(data.folder), IMAGES)

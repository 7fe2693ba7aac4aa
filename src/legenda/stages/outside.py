"""Bring in predictions that were made elsewhere, as one more system of the study."""

from legenda.files import read_json, write_json
from legenda.metrics.inputs import read_test_captions
from legenda.params import Params
from legenda.systems import VALIDATED, system


def run(params: Params, name: str) -> None:
    path, folder = params.study.outside[name], system(params, name).predictions
    test = read_json(VALIDATED / f"{params.sources[0]}.json")["test"]
    captions = read_test_captions(path, list(test), params.data.encoding)
    records = [{"image_id": image, "caption": caption} for image, caption in captions.items()]
    write_json(folder / "captions.json", records)
    info = {"parameters": None, "seconds_per_image": None, "params": {"file": path.as_posix()}}
    write_json(folder / "info.json", info)

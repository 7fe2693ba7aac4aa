"""Where things lie in a dataset folder: images/, captions/<source>.<extension> and splits/."""

import re
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from legenda.data.images import MAX_IMAGE_BYTES, image_files, is_image
from legenda.errors import LegendaError, listing

EXTENSIONS = ("token", "txt", "csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx")


def has_images(folder: Path) -> bool:
    return any(map(is_image, (folder / "images").glob("*")))


def folder_images(folder: Path) -> Iterator[tuple[str, bytes]]:
    files = image_files([folder / "images"])
    if large := [file.name for file in files if file.stat().st_size > MAX_IMAGE_BYTES]:
        raise LegendaError(
            f"an image file may hold {MAX_IMAGE_BYTES // 2**20} MiB."
            f" Scale these down, in {folder / 'images'}: {', '.join(large)}"
        )
    return ((file.name, file.read_bytes()) for file in tqdm(files, "packing", unit=" images"))


def caption_file(folder: Path, source: str) -> Path:
    files = sorted((folder / "captions").glob("[!.]*"))
    name = re.compile(rf"{re.escape(source)}(\.({'|'.join(EXTENSIONS)}))+(\.gz)?", re.IGNORECASE)
    match [file for file in files if name.fullmatch(file.name)]:
        case [file]:
            return file
        case []:
            raise LegendaError(
                f"the source '{source}' has no file {folder / 'captions' / source}.<extension>"
                f" ({', '.join(EXTENSIONS)}; plain or .gz). That folder holds:"
                f" {listing(file.name for file in files) or 'nothing'}."
                " Rename the file, or change `sources` in params.yaml"
            )
        case several:
            raise LegendaError(f"the source '{source}' has the files {listing(several)}. Keep one")

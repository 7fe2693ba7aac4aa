"""From a checkpoint to a checked export."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from PIL import Image
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tqdm import tqdm

from legenda.captioner.decoding import bank, consensus
from legenda.captioner.decoding.decoder import FastDecoder
from legenda.captioner.model import Captioner
from legenda.captioner.settings import Search
from legenda.captioner.text import Vocabulary
from legenda.core.checkpoints import optional_file
from legenda.core.errors import LegendaError
from legenda.core.hashing import file_digest
from legenda.data.images import load_image
from legenda.export.check import Drift, measure_drift
from legenda.export.folder import Config, replacing_export
from legenda.export.graphs import encoder_graph, memory_graph, pooling_graph, step_graph
from legenda.export.pixels import Resizing
from legenda.export.quantise import quantise
from legenda.export.runtime import GRAPHS, POOLING, TOKENIZER, ExportedCaptioner

ENCODERS = {"vit", "deit", "swin", "dinov2", "clip_vision_model", "siglip_vision_model"}
CHECKED = 4  # pictures; they are kept out of the calibration
LEAST_CALIBRATED, MOST_CALIBRATED = 8, 16
MAX_GRAPH_BYTES = 2**31  # a protocol buffer's


def write_export(checkpoint: str, out: Path, int8: bool, photos: Sequence[Path | bytes]) -> Drift:
    """The first photos check the export, and the rest calibrate int8. fp32 can do without any."""
    checked = list(map(load_image, photos[:CHECKED])) + _blotches(CHECKED - len(photos))
    captioner = Captioner.load(checkpoint, "fp32")
    captioner.model.cpu().requires_grad_(False)
    decoder, resizing = _require_exportable(captioner), resizing_of(captioner.encoder.processor)
    pixels = captioner.encoder.pixels(checked[:1])
    features = captioner.features(pixels)

    with tqdm(desc="exporting", total=3, leave=False, delay=2) as progress:
        encoder = encoder_graph(captioner.encoder, pixels)
        graphs = [memory_graph(decoder, features), step_graph(decoder, features)]
        progress.update()
        if int8:
            encoder = quantise(encoder, (resizing.pixels(load_image(x)) for x in photos[CHECKED:]))
        progress.update()
        with replacing_export(out) as draft:
            for name, graph in zip(GRAPHS, [encoder, *graphs], strict=True):
                onnx.save(graph, draft / name)
            _cut_tokenizer(captioner.vocabulary).save(str(draft / TOKENIZER))
            Search.load(checkpoint).model_copy(update={"precision": None}).save(draft)
            for name in (consensus.FILE, bank.FILE, "run.json"):
                if file := optional_file(checkpoint, name):
                    shutil.copyfile(file, draft / name)
            if (draft / bank.FILE).exists():
                onnx.save(pooling_graph(captioner.encoder, features), draft / POOLING)
            tokens = captioner.generation.model_dump(include={"start", "end", "max_tokens"})
            files = {file.name: file_digest(file) for file in sorted(draft.iterdir())}
            Config(int8=int8, resizing=resizing, files=files, **tokens).save(draft)
            drift = measure_drift(captioner, ExportedCaptioner(draft), checked)
            drift.require_small(int8)
    return drift


def _blotches(count: int) -> list[Image.Image]:
    colours = np.random.default_rng(0).integers(256, size=(max(count, 0), 6, 8, 3), dtype=np.uint8)
    return [Image.fromarray(each).resize((400, 300)) for each in colours]


def _require_exportable(captioner: Captioner) -> FastDecoder:
    encoder, decoder = captioner.model.encoder, captioner.model.decoder
    if encoder.config.model_type not in ENCODERS:
        raise LegendaError(
            f"a {encoder.config.model_type} encoder can't be exported. ViT, DeiT, Swin, DINOv2,"
            " CLIP and SigLIP can"
        )
    if not isinstance(captioner.decoder, FastDecoder):
        raise LegendaError(
            f"this {decoder.config.model_type} decoder can't be exported. BERT can, and so can"
            " GPT-2 with its usual attention and activation"
        )
    if max(part.get_memory_footprint() for part in (encoder, decoder)) > MAX_GRAPH_BYTES:
        raise LegendaError("an encoder or a decoder of over 2 GiB can't be exported")
    return captioner.decoder


def resizing_of(processor: Any) -> Resizing:
    size, resample = processor.size, Image.Resampling(processor.resample).name.lower()
    crop = processor.crop_size if processor.do_center_crop else None
    is_fixed = size.height or (size.shortest_edge and not size.longest_edge and crop)
    if not (processor.do_resize and is_fixed and resample in ("bilinear", "bicubic")):
        raise LegendaError(
            "this image processor can't be exported. It must bring every picture to one size, by"
            " bilinear or bicubic resizing and perhaps a crop"
        )
    return Resizing.parse(
        {
            "size": size.shortest_edge or (size.height, size.width),
            "resample": resample,
            "crop": (crop.height, crop.width) if crop else None,
        }
    )


def _cut_tokenizer(vocabulary: Vocabulary) -> Tokenizer:
    """It only decodes, and numbers the tokens in use as the decoder's rows do."""
    whole = vocabulary.tokenizer.backend_tokenizer
    names = enumerate(map(whole.id_to_token, vocabulary.kept))
    rows = {name: row for row, name in names if name is not None}  # a table may have spare rows
    cut = Tokenizer(WordLevel(rows))
    cut.decoder = whole.decoder
    added = whole.get_added_tokens_decoder().values()
    cut.add_special_tokens([token for token in added if token.special and token.content in rows])
    return cut

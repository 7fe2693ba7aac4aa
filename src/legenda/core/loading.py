"""Loading `transformers` checkpoints strictly, and choosing where they run."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import safe_open
from transformers.utils import logging

from legenda.core.checkpoints import from_pretrained, split_revision
from legenda.core.errors import LegendaError, listing

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@contextmanager
def quietly() -> Iterator[None]:
    """Without the library's remarks on new weights, and on towers that Legenda does not use."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def load_part(kind: Any, checkpoint: str, **options: Any) -> Any:
    """`kind.from_pretrained`, with a short message for a file that is missing or damaged."""
    try:
        return from_pretrained(kind, checkpoint, **options)
    except Exception as error:  # the tokenizers library raises no narrower type
        if file := _damaged_file(checkpoint):
            raise LegendaError(
                f"{file} is damaged. Restore it with `dvc checkout`, or delete its checkpoint and"
                " download or train it again"
            ) from error
        if isinstance(error, OSError | ValueError):
            cause = str(error).strip().partition("\n")[0]
            raise LegendaError(f"can't load {checkpoint}: {cause}") from error
        raise


def _damaged_file(checkpoint: str) -> Path | None:
    """The libraries' own errors seldom say which file they could not parse."""
    folder = Path(checkpoint)
    if not folder.is_dir():
        name, revision = split_revision(checkpoint)
        with suppress(ValueError):  # it is no hub name either
            config = try_to_load_from_cache(name, "config.json", revision=revision)
            folder = Path(config).parent if isinstance(config, str) else folder
    for file in sorted(folder.glob("*")):
        try:
            if file.suffix == ".json":
                json.loads(file.read_bytes())
            elif file.suffix == ".safetensors":
                safe_open(file, "pt")
            elif file.match("pytorch_model*.bin"):
                torch.load(file, map_location="meta")
        except Exception:
            return file
    return None


def load_pretrained(kind: Any, checkpoint: str, may_lack: Sequence[str] = (), **more: Any) -> Any:
    """An fp32 model. Stock loading fills missing weights with noise; here that is an error."""
    with quietly():
        model, found = load_part(
            kind, checkpoint, dtype=torch.float32, output_loading_info=True, **more
        )
    missing = [key for key in found["missing_keys"] if not any(part in key for part in may_lack)]
    if missing:
        raise LegendaError(f"{checkpoint} has no weights for {listing(sorted(missing), 3)}")
    return model


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def training_precision(asked: str) -> str:
    """`auto` is the fastest that the hardware has. Most CPUs only imitate bf16, and slowly."""
    if asked != "auto":
        return asked
    if best_device().type == "cuda":
        return "fp16"
    has = torch.cpu.get_capabilities()
    return "bf16" if has.get("avx512_bf16") or has.get("amx_bf16") else "fp32"

"""Finding a checkpoint, a folder or a hub name, and telling it from others without loading it."""

import hashlib
from pathlib import Path

from legenda.errors import LegendaError


def require(
    key: str, checkpoint: str, file: str = "config.json", revision: str | None = None
) -> Path:
    """The path of one of the checkpoint's files. `key` says, in an error, what named it."""
    if Path(checkpoint).is_dir():
        if not Path(checkpoint, file).is_file():
            raise LegendaError(f"{key}: the folder {checkpoint} has no {file}")
        return Path(checkpoint, file)

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError, HFValidationError

    try:
        return Path(hf_hub_download(checkpoint, file, revision=revision))
    except GatedRepoError:
        raise LegendaError(
            f"{key}: {checkpoint} is gated. Accept its terms at"
            f" https://huggingface.co/{checkpoint}, then run `hf auth login`"
        ) from None
    except HFValidationError:
        raise LegendaError(f"{key}: there is no folder {checkpoint}") from None
    except OSError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise LegendaError(
            f"{key}: {checkpoint} is not a folder, and huggingface.co did not serve its {file}."
            f" Check the name and your connection. ({cause})"
        ) from None


def folder_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def fingerprint(checkpoint: str) -> str:
    """A hub name as it is; a folder's name with a hash of its files."""
    folder = Path(checkpoint)
    return f"{checkpoint} {folder_hash(folder)}" if folder.is_dir() else checkpoint

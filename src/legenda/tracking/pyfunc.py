"""What `mlflow.pyfunc.load_model` calls to load a registered version."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from legenda.captioner.model import Captioner
from legenda.data.images import load_image


@dataclass(frozen=True)
class Model:
    captioner: Captioner

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Takes image files' bytes, never paths: a served model must not read the server's disk."""
        captions = self.captioner.caption(map(bytes, table["image"]), load=load_image)
        return pd.DataFrame({"caption": captions}, index=table.index)


def _load_pyfunc(folder: str) -> Model:
    return Model(Captioner.load(Path(folder, "checkpoint")))

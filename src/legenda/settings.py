"""The base of every section of params.yaml."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

# Names become parts of paths, stage names, shell commands and MLflow keys.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")]


class Settings(BaseModel):
    """Refuses unknown keys, so that a typing mistake cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

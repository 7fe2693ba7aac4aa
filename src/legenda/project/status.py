"""Ask DVC about a stage without its lock, which a running pipeline must be able to retake."""

from dvc.repo import Repo


def unchanged(*names: str) -> set[str]:
    """Those of these stages whose inputs are just what dvc.lock says that they last ran on."""
    with Repo() as repo:
        return {
            stage.addressing
            for stage in repo.index.stages
            if stage.addressing in names and not any(dep.status() for dep in stage.deps)
        }

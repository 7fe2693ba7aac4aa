import json

import pytest
from processes import run


@pytest.fixture
def pipeline(tmp_path):
    """pipeline(name=stage, ...) writes a DVC project with these stages."""

    def write(**stages):
        folder = tmp_path / "a study"
        (folder / ".dvc").mkdir(parents=True, exist_ok=True)
        (folder / ".dvc/config").write_text("[core]\nanalytics = false\ncheck_update = false\n")
        (folder / "dvc.yaml").write_text(json.dumps({"stages": stages}))
        run(folder, "git", "init")
        return folder

    return write

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The real captions, photos and tables, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the Flickr30K material in ../shared")
    return folder


@pytest.fixture(scope="session")
def hub():
    """hub(name) gives the name back, or skips the test where that model can't be fetched."""
    from huggingface_hub import hf_hub_download

    def reach(name, file="config.json"):
        try:
            hf_hub_download(name, file)
        except Exception as error:
            pytest.skip(f"needs {name} from huggingface.co: {type(error).__name__}")
        return name

    return reach


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LEGENDA_CACHE", str(tmp_path / ".cache"))

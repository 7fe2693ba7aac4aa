import pytest
from loopback_endpoint import serve


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("LEGENDA_API_KEY", raising=False)
    with serve() as running:
        yield running

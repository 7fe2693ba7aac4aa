import subprocess
import sys

from legenda.core.code import code_of
from legenda.pipeline.pins import INERT


def metric_modules(module, inert=()):
    names = code_of(module, inert).modules
    return {name.rpartition(".")[2] for name in names if name.startswith("legenda.metrics.")}


def test_the_settings_and_the_registry_import_no_numerical_library():
    code = "import sys, legenda.metrics.settings; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "legenda.metrics.registry" in imported
    assert not {"numpy", "torch", "nltk", "scipy"}.intersection(imported)


def test_a_new_metric_retrains_nothing_and_keeps_the_stored_embeddings():
    used = metric_modules("legenda.pipeline.stages.train", INERT)
    assert used == {"cider", "corpus", "embedding", "lexical", "repeats", "rouge", "tokens"}
    for scorer in ("bertscore", "clipscore"):
        assert "registry" not in metric_modules(f"legenda.metrics.{scorer}")

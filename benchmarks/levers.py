"""What each lever of a recipe adds, on the validation split. It never opens the test split.

Run it in a study's folder once `dvc repro validate` has, or for --text `dvc repro ingest-text`.
Each trial is YAML that changes the `cpu` preset's study recipe, and is scored by each search:

    python benchmarks/levers.py "{}" "{label_smoothing: 0.1}" --search "{samples: 48}"
"""

import argparse
import time
from pathlib import Path

import torch
import yaml
from searches import measure, show

import legenda
from legenda.captioner.settings import Recipe
from legenda.captioner.train.banking import BankMaker
from legenda.captioner.train.loop import Trainer, build
from legenda.captioner.train.sources import SourceSplits, with_usable_text
from legenda.core.allocator import reuse_freed_memory
from legenda.core.files import read_json
from legenda.data.images import ImageStore
from legenda.metrics.lexical import fit_frequencies
from legenda.pipeline import paths

IMAGES = Path("data/images/packed")
SIGLIP2 = "google/siglip2-base-patch16-224"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PRESET = Path(legenda.__file__).parent / "pipeline/presets/cpu.yaml"
STUDY = yaml.safe_load(PRESET.read_bytes())["study.recipe"]


def read_sources(names, with_text=False):
    splits = {name: read_json(paths.validated(name)) for name in names}
    text = {name: read_json(paths.text_only(name)) for name in names if with_text}
    return [
        SourceSplits(x, each["train"], each["val"], text.get(x, {})) for x, each in splits.items()
    ]


def searched(run, source, how):
    return measure(run.captioner, run.features, source.val, how)


def trial(changes, options):
    show(trial=changes)
    encoder, seed = changes.pop("encoder", options.encoder), changes.pop("seed", 0)
    recipe = Recipe(**STUDY | changes)
    names = options.sources if recipe.all_sources else options.sources[:1]
    sources = read_sources(names, options.text)
    sources = with_usable_text(sources, options.decoder, recipe.max_tokens)
    captioner = build(encoder, options.decoder, recipe, sources, seed)
    run = Trainer(captioner, ImageStore(IMAGES), sources, recipe, seed)
    done = run.fit(options.state, lambda source, epoch: show(source=source, **dict(epoch)))
    for source in run.sources:
        name = source.name
        best = done.best_epochs[name]
        show(source=name, seconds=done.seconds, **done.curves[name][best - 1])
        run.select_best(done, name)
        captioner.set_precision(None).consensus.frequencies = fit_frequencies(source.train.values())
        if recipe.caption_bank:
            began, banks = time.monotonic(), BankMaker(run.sources, encoder, run.step.precision)
            captioner.consensus.bank = banks.bank(source, run.pooled)
            show(source=name, bank_seconds=time.monotonic() - began)
        for how in options.search:
            show(source=name, search=how, **searched(run, source, how))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trials", nargs="+", type=yaml.safe_load)
    parser.add_argument("--search", nargs="*", type=yaml.safe_load, default=[])
    parser.add_argument("--sources", nargs="+", default=["native", "translated"])
    parser.add_argument("--text", action="store_true", help="put model.text in the bank")
    parser.add_argument("--encoder", default=SIGLIP2)
    parser.add_argument("--decoder", default=MINILM)
    parser.add_argument(
        "--state", type=Path, help="of one trial: to go on from it, or search again"
    )
    options = parser.parse_args()
    reuse_freed_memory()
    for changes in options.trials:
        trial(changes, options)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()

"""What each lever of a search adds to a trained model, on the validation split alone.

Run it in a study's folder after `dvc repro own`. Each search is YAML that changes the model's own:

    python benchmarks/searches.py "{beams: 1}" "{neighbours: 0}" "{}"
"""

import argparse
import json
import time
from statistics import fmean

import yaml

from legenda.captioner.inputs import feature_rows
from legenda.captioner.model import Captioner
from legenda.core.allocator import reuse_freed_memory
from legenda.core.batching import batched
from legenda.core.files import read_json
from legenda.core.records import RunRecord
from legenda.data.images import ImageStore
from legenda.metrics.health import health
from legenda.metrics.lexical import Validation
from legenda.metrics.tokens import words
from legenda.pipeline import paths
from legenda.report.bias import measure_bias
from legenda.report.claims import load_lexicon


def contradictions(captions, references):
    """Of gender, count and colour, as the report finds them."""
    tallies = measure_bias({"model": captions}, references, load_lexicon()).tallies["model"]
    kinds = [tallies[kind] for kind in ("gender", "count", "colour")]
    return f"{sum(len(each.faults) for each in kinds)} of {sum(each.judged for each in kinds)}"


def measure(captioner, features, references, search):
    """`features` gives those of some images. The seconds are the CPU's, without the encoder."""
    began = time.process_time()
    captions = [
        caption
        for batch in batched(references, captioner.batch_size(**search))
        for caption in captioner.describe(features(batch), **search)
    ]
    seconds, said = (time.process_time() - began) / len(captions), list(map(words, captions))
    return Validation(list(references.values())).scores(captions) | {
        "words": fmean(map(len, said)),
        "repeats": 100 * health(said, set(), None)["repeated_share"],
        "contradictions": contradictions(captions, list(references.values())),
        "seconds_an_image": seconds,
    }


def show(**values):
    rounded = {k: round(x, 3) if isinstance(x, float) else x for k, x in values.items()}
    print(json.dumps(rounded), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("searches", nargs="+", type=yaml.safe_load)
    parser.add_argument("--sources", nargs="+", default=["native", "translated"])
    options = parser.parse_args()
    reuse_freed_memory()
    for source in options.sources:
        model, references = paths.MODELS / "own" / source, read_json(paths.validated(source))["val"]
        captioner, precision = Captioner.load(model), RunRecord.load(model).params["precision"]
        rows = feature_rows(captioner.encoder, ImageStore(paths.IMAGES), [*references], precision)
        for search in options.searches:
            found = measure(captioner, rows.__getitem__, references, search)
            show(source=source, search=search, **found)


if __name__ == "__main__":
    main()

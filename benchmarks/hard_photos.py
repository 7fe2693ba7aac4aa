"""Your own model's test CIDEr-D without the easy photos, beside a person's.

Dogs are a fifth of the sample, and need few words. Run it in a study's folder after `dvc repro`:

    python benchmarks/hard_photos.py
"""

from statistics import fmean

from legenda.core.files import read_json
from legenda.core.records import Predictions
from legenda.metrics.cider import agreement
from legenda.metrics.lexical import Validation, fit_frequencies
from legenda.metrics.tokens import words
from legenda.pipeline import paths

DOGS = {"cachorro", "cachorros", "cão", "cães"}


def main():
    test = read_json(paths.validated("native"))["test"]
    captions = Predictions.load(paths.lane_predictions("own") / "native").captions
    hard = [image for image, each in test.items() if DOGS.isdisjoint(words(" ".join(each)))]
    print(
        "| Photos | Number | Your model | One reference against the others |\n" + "|---" * 4 + "|"
    )
    for name, ids in {"all": list(test), "no dog": hard}.items():
        references = [test[image] for image in ids]
        model = Validation(references).scores([captions[image] for image in ids])["cider_d"]
        frequencies = fit_frequencies(references)
        person = fmean(agreement([*map(words, x)], frequencies).mean() for x in references)
        print(f"| {name} | {len(ids)} | {model:.1f} | {100 * person:.1f} |")


if __name__ == "__main__":
    main()

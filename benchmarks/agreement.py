"""How well does each metric agree with people? Kendall's tau-c x100, as Hessel et al. (2021).

    python benchmarks/agreement.py FLICKR30K [--photos 20]

The folder holds judgements/flickr8k_expert.tsv (image, caption_id, rating_1 to rating_3),
sample/images, and native.token.gz and translated.token.gz in sample/captions. A rated caption is
scored in its translation, against the photo's native captions. Run it again to time a scoring
from stored embeddings.
"""

import argparse
import csv
import gzip
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau

from legenda.core.allocator import reuse_freed_memory
from legenda.core.records import SystemId
from legenda.data.images import load_image
from legenda.data.read.captions import read_captions
from legenda.metrics.bootstrap import SEED, interval
from legenda.metrics.registry import METRICS, TITLES
from legenda.metrics.scoring import Candidates, References, score_systems
from legenda.metrics.settings import Scoring

DRAWS = 1000


def read_judgements(folder):
    """For each photo, its rated captions, each with its ratings."""
    with gzip.open(folder / "sample/captions/translated.token.gz", "rt", encoding="utf-8") as file:
        captions = dict(line.rstrip("\n").split("\t") for line in file)
    rated = defaultdict(list)
    with (folder / "judgements/flickr8k_expert.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            ratings = [int(row[f"rating_{n}"]) for n in (1, 2, 3)]
            rated[row["image"]].append((captions[row["caption_id"]], ratings))
    return rated


def score_pairs(folder, rated, scoring):
    """Each metric's score for each pair of a photo and a caption, in the order of `rated`."""
    photos, native = list(rated), read_captions(folder / "sample/captions/native.token.gz")
    # The nth "system" wrote each photo's nth caption, and nothing where the photo has fewer.
    systems = [
        Candidates(
            SystemId(str(n), "outside"),
            [pairs[n][0] if n < len(pairs) else "" for pairs in rated.values()],
        )
        for n in range(max(map(len, rated.values())))
    ]
    references = References("native", [native[photo] for photo in photos])
    results = score_systems(
        photos,
        systems,
        [references],
        scoring,
        lambda index: load_image(folder / "sample/images" / photos[index]),
    )
    print(results[0].signature)
    is_rated = np.array([[n < len(pairs) for n in range(len(systems))] for pairs in rated.values()])
    return {
        name: np.column_stack([each.per_image(name) for each in results])[is_rated]
        for name in TITLES
    }


def tau(scores, ratings):
    """Each of a pair's ratings counts as an observation."""
    return 100 * kendalltau(scores.repeat(ratings.shape[1]), ratings.ravel(), variant="c").statistic


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, help="only the first so many")
    parser.add_argument("--bert-checkpoint", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--bert-layer", type=int, default=9)
    parser.add_argument("--clip-checkpoint", default="timm/ViT-B-16-SigLIP2")
    options = parser.parse_args()
    reuse_freed_memory()
    scoring = Scoring.parse(
        {
            "metrics": list(METRICS),
            "protocols": ["default"],
            "resamples": 100,  # the systems' own intervals are not used
            "bertscore": {"checkpoint": options.bert_checkpoint, "layer": options.bert_layer},
            "clipscore": {"checkpoint": options.clip_checkpoint},
        }
    )
    rated = dict(list(read_judgements(options.folder).items())[: options.photos])
    scores = score_pairs(options.folder, rated, scoring)
    ratings = np.array([given for pairs in rated.values() for _, given in pairs])
    print(f"{len(ratings):,} pairs of {len(rated):,} photos, {time.process_time():.0f} s of CPU\n")

    # A photo's pairs share its references, so whole photos are drawn.
    by_photo = np.split(np.arange(len(ratings)), np.cumsum(list(map(len, rated.values())))[:-1])
    chosen = np.random.default_rng(SEED).integers(len(rated), size=(DRAWS, len(rated)))
    draws = [np.concatenate([by_photo[photo] for photo in photos]) for photos in chosen]
    agreement = {name: tau(values, ratings) for name, values in scores.items()}
    print("| Metric | Agreement | 95% interval | Pairs at 0 | Mean score at rating 1, 2, 3, 4 |")
    print("|---|--:|--:|--:|--:|")
    for name in sorted(agreement, key=agreement.get, reverse=True):
        values = scores[name]
        low, high = interval(np.array([tau(values[rows], ratings[rows]) for rows in draws]))
        means = (np.average(values, weights=(ratings == n).sum(axis=1)) for n in (1, 2, 3, 4))
        print(
            f"| {TITLES[name]} | {agreement[name]:.1f} | {low:.1f} to {high:.1f}"
            f" | {np.mean(values == 0):.0%} | {', '.join(f'{mean:.1f}' for mean in means)} |"
        )


if __name__ == "__main__":
    main()

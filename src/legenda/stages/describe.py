"""The paper's Table 2, and what sets the sources apart."""

from collections import defaultdict
from pathlib import Path

from legenda.data.light import without_torch
from legenda.files import read_json
from legenda.params import Params
from legenda.systems import VALIDATED

with without_torch():
    from legenda.data.summary import as_text, summarise, token_cuts, write_summary

DESCRIBED = Path("reports/describe")


def run(params: Params) -> None:
    sources = {source: read_json(VALIDATED / f"{source}.json") for source in params.sources}
    limits = defaultdict(set, {d: {params.study.recipe.max_tokens} for d in params.study.decoders})
    limits[params.model.decoder].add(params.model.recipe.max_tokens)
    cuts = []
    with without_torch():
        for decoder, each in limits.items():
            cuts += token_cuts(sources, decoder, params.decoders[decoder], sorted(each))
    summary = summarise(sources, cuts)
    write_summary(summary, DESCRIBED, params.label)
    print(as_text(summary))

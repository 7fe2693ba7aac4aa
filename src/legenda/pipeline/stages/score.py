"""Caption the test images with one lane's models, and score its systems against every source.

The two are one stage since each would spend most of a small run on importing torch.
"""

import gc
import textwrap
from collections.abc import Sequence

from legenda.core.files import write_json
from legenda.core.records import RunRecord
from legenda.metrics.results import Result, save_results
from legenda.pipeline import paths
from legenda.pipeline.former import predictions_of_0_2_0
from legenda.pipeline.outputs import clear
from legenda.pipeline.params import Params
from legenda.pipeline.predictions import write_predictions
from legenda.pipeline.scores import score_lane
from legenda.pipeline.systems import systems


def run(params: Params, lane: str) -> None:
    gc.set_threshold(200_000)  # the models' imports make a million objects, and no garbage
    write_predictions(params, lane)
    write_scores(params, lane)
    if lane == "study":
        for folder in predictions_of_0_2_0(params):
            clear(folder)


def write_scores(params: Params, lane: str) -> None:
    results = score_lane(params, lane, params.sources)
    save_results(paths.scores(lane), results)
    if lane == "own":
        _write_metrics(params, [each for each in results if each.id.counts_on(each.tested_on)])


def _write_metrics(params: Params, results: Sequence[Result]) -> None:
    """All scores, and the few that DVC's tables have room for. Validation comes first in both."""
    validation = {}
    for model in systems(params, "own"):
        if record := RunRecord.find(paths.model(model)):
            scores = {"cider_d": record.best.val_cider_d, "rouge_l": record.best.val_rouge_l}
            validation[model.source] = {name: round(score, 2) for name, score in scores.items()}
    everything = {"validation": validation, **_by_pairing(results)}
    write_json(paths.METRICS, {"label": params.label, **everything})

    metric = "cider_d" if "cider_d" in params.score.metrics else params.score.metrics[0]
    protocol = params.score.leading_protocol
    same_source = [r for r in results if (r.id.source, r.protocol) == (r.tested_on, protocol)]
    test = f"test_{metric}" if protocol == "default" else f"paper_test_{metric}"
    summary = {  # `dvc metrics show` sorts by name
        "best_val_cider_d": {source: each["cider_d"] for source, each in validation.items()},
        test: {each.tested_on: round(each.scores[metric], 2) for each in same_source},
        "label": textwrap.shorten(params.label, 20, placeholder="..."),
    }
    write_json(paths.SUMMARY, summary)


def _by_pairing(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    """Those under the paper protocol say so in their name."""
    scores = {}
    for result in results:
        protocol = "" if result.protocol == "default" else f"_{result.protocol}_protocol"
        name = f"{result.trained_on}_to_{result.tested_on}{protocol}"
        scores[name] = {metric: round(value, 2) for metric, value in result.scores.items()}
    return scores

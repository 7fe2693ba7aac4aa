"""Write the page, its tables and its plots."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter

from legenda.core.files import read_json
from legenda.core.records import Predictions, SystemId
from legenda.data.images import ImageStore
from legenda.data.statistics import CorpusSummary
from legenda.metrics.results import Result, load_results
from legenda.pipeline import paths
from legenda.pipeline.outputs import replacing
from legenda.pipeline.params import Params
from legenda.pipeline.splits import images_in, load_splits
from legenda.pipeline.systems import repeats, systems
from legenda.report.build import report_study
from legenda.report.rows import TextCaptions, learner
from legenda.report.study import AttentionFigure, Study
from legenda.report.wording import Wording

FOLDERS = ["tables", "figures", "plots"]


def run(params: Params) -> None:
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(replacing(paths.REPORTS / name)) for name in FOLDERS}
        built = Path(stack.enter_context(TemporaryDirectory(prefix=".draft-", dir=paths.REPORTS)))
        wording = Wording(language=params.study.language, own_name=params.study.own_name)
        report_study(load_study(params), built, wording)
        for path in list(built.iterdir()):
            path.replace(drafts.get(path.name, paths.REPORTS / path.name))


def load_study(params: Params) -> Study:
    results = _results(params, "study") + _results(params, "own")
    sources = load_splits(params)
    image_ids = images_in(sources, "test")
    everyone = [*systems(params), *systems(params, "budget")]
    predictions = {each: Predictions.load(paths.predictions(each)) for each in everyone}
    return Study(
        data_label=params.label,
        seed=params.seed,
        scoring=params.score,
        images=ImageStore(paths.IMAGES),
        image_ids=image_ids,
        references={
            name: [splits["test"].get(image, []) for image in image_ids]
            for name, splits in sources.items()
        },
        predictions={each: predictions[each] for each in systems(params)},
        checkpoints={each: _checkpoints(params, each) for each in systems(params)},
        encoders=_encoders(params, everyone),
        text_captions=_text_captions(predictions),
        results=results,
        repeats=_repeated_results(params),
        summary=TypeAdapter(CorpusSummary).validate_python(
            read_json(paths.DESCRIBED / "describe.json")
        ),
        summary_figures=sorted(paths.DESCRIBED.glob("*.png")),
        attention=[
            AttentionFigure(**record | {"file": paths.EXPLAINED / record["file"]})
            for record in read_json(paths.EXPLAINED / "index.json")
        ],
        budget=_results(params, "budget") if params.budget.images else [],
        seen_by_parent=read_json(paths.SEEN_PIN) if params.model.start_from else {},
    )


def _results(params: Params, lane: str) -> list[Result]:
    """The params say which system each is: scores that 0.2.0 stored name no kind or encoder."""
    known = {system.key: system for system in systems(params, lane)}
    return [replace(r, id=known.get(r.key, r.id)) for r in load_results(paths.scores(lane))]


def _repeated_results(params: Params) -> dict[int, list[Result]]:
    by_seed: dict[int, list[Result]] = {}
    for lane, seed in repeats(params).items():
        by_seed.setdefault(seed, []).extend(_results(params, lane))
    return by_seed


def _checkpoints(params: Params, system: SystemId) -> tuple[str, ...]:
    if system.kind == "model":
        return params.encoders[system.encoder], params.decoders[system.decoder]
    return (params.vlms[system.name].checkpoint,) if system.kind == "vlm" else ()


def _encoders(params: Params, everyone: list[SystemId]) -> dict[str, str]:
    names = {each.name: each.encoder for each in everyone if each.kind == "model"}
    if "nearest" in params.study.baselines:
        names["nearest"] = params.study.nearest_encoder
    return {system: params.encoders[encoder] for system, encoder in names.items()}


def _text_captions(predictions: dict[SystemId, Predictions]) -> TextCaptions:
    return {
        learner(system): count
        for system, each in predictions.items()
        if each.info.run and isinstance(count := each.info.run.params.get("text_captions"), int)
        if count
    }

"""Legenda deletes and overwrites only what it wrote."""

import shutil
from pathlib import Path

import pytest
from dvc.repo import Repo
from ruamel.yaml import YAML
from synthetic_study import make_params, write_study

from legenda.core.errors import LegendaError
from legenda.core.hashing import file_digest
from legenda.core.records import Predictions
from legenda.pipeline.former import clear_former_outputs
from legenda.pipeline.outputs import is_made_from, reading, refuse_neighbours, replacing
from legenda.pipeline.params import load_params
from legenda.pipeline.privacy import keep_out_of_git
from legenda.pipeline.scaffold import study_files
from legenda.pipeline.stages import report, score


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def write(folder, *names, inputs=""):
    with replacing(Path(folder), inputs) as draft:
        for name in names:
            put(draft / name, "ours")


def record(*files, **stages):
    outs = [{"path": str(file), "md5": file_digest(file, "md5")} for file in files]
    YAML().dump({"stages": {"former": {"outs": outs}, **stages}}, Path("dvc.lock"))


def test_a_stage_replaces_what_it_wrote(file):
    write("out", "a", "deep/b")
    put("out/.DS_Store")
    write("out", "c", inputs="v2")
    assert sorted(path.name for path in Path("out").iterdir()) == [".written.json", "c"]
    assert is_made_from(Path("out"), "v2")
    assert not is_made_from(Path("out"), "v1")


@pytest.mark.parametrize("name", ["photo.jpg", "deep/photo.jpg", "a"])
def test_an_added_or_edited_file_stops_it_by_name(file, name):
    write("out", "a", "deep/b")
    mine = put(f"out/{name}")
    with pytest.raises(LegendaError, match=f"out/{name}"):
        write("out", "c")
    assert mine.read_text() == "mine"
    assert Path("out/deep/b").exists()


def test_a_file_that_arrives_while_the_stage_runs_is_kept_too(file):
    write("out", "a")
    with pytest.raises(LegendaError, match="late"), replacing(Path("out")):
        put("out/late.jpg")
    assert Path("out/late.jpg").exists()


def test_a_failed_stage_leaves_the_former_output(file):
    write("out", "a")
    with pytest.raises(KeyError), replacing(Path("out")):
        raise KeyError
    assert Path("out/a").read_text() == "ours"


def test_dvcignore_lets_a_whole_report_through_and_a_new_name_stops_the_stage(file):
    Path(".dvcignore").write_bytes(study_files()[Path(".dvcignore")])
    params = make_params(
        score__protocols=["default", "paper"],
        study__seeds=[0, 1],
        study__language="pt",
        budget__images=[0, 5],
    )
    write_study(Path(), params, 20)
    report.run(params)
    with pytest.raises(LegendaError, match=r"hides reports/tables/new\.csv"):
        write("reports/tables", "drop.csv", "new.csv")


def test_a_project_of_0_2_0_opens_and_keeps_its_predictions_until_there_are_new_ones(
    file, monkeypatch
):
    former = Path(__file__).with_name("built_by_0_2_0")
    lines = (former / "params.yaml").read_text().splitlines(keepends=True)
    file.write_text("".join(x for x in lines if "self_critical" not in x))  # the upgrade step
    folder = shutil.copytree(former, Path("data/predictions/study/vit-bertimbau-native"))
    Path("dvc.yaml").write_bytes(study_files()[Path("dvc.yaml")])
    with Repo.init(no_scm=True) as repo:
        for listed in (each for stage in repo.index.stages for each in stage.params):
            listed.get_hash()  # raises for a key that dvc.yaml lists and the file lacks

    record(*folder.iterdir())
    clear_former_outputs(params := load_params())
    predictions = Predictions.load(folder)
    assert len(predictions.captions) == 2
    assert predictions.info.run.best.val_cider_d > 0

    for step in ("write_predictions", "write_scores"):
        monkeypatch.setattr(score, step, lambda *_: None)
    monkeypatch.setattr(score.gc, "set_threshold", lambda _: None)
    score.run(params, "study")
    assert not folder.exists()


def test_an_output_of_0_2_0_is_known_by_dvc_lock(file):
    record(put("out/a"), put("data/images/index.json"))
    write("out", "b")
    refuse_neighbours(Path("data/images/packed"))
    assert not Path("out/a").exists()
    assert not Path("data/images/index.json").exists()


def test_an_input_that_is_edited_under_a_stage_fails_it(file):
    captions = put("set/captions/native.csv")
    with pytest.raises(LegendaError, match=r"native\.csv changed"), reading(Path("set")):
        captions.write_text("mended")


def test_only_legendas_files_of_former_systems_are_cleared(file):
    current = put("data/predictions/study/consensus-native/captions.json")
    former = [put("data/predictions/study/gone/captions.json"), put("data/scores/seed-3/a.json")]
    record(current, *former)
    write("models/seed-3", "x/run.json")
    write("models/own-seed-3", "native/run.json")
    former += [Path("models/own-seed-3"), put("models/.trained/own-seed-3/native/run.json")]
    write("models/own/native", "run.json")
    copy = shutil.copytree("models/own/native", Path("models/own/backup"))
    former.append(Path("models/own/native"))  # dvc.lock has no ingest of this data
    mine = [
        copy / "run.json",
        put("data/scores/manual/scores.json"),
        put("data/scores/seed-9/scores.json"),
        put("data/predictions/study/theirs/captions.json"),
        put("data/predictions/study/gone/notes.txt"),
        put("models/seed-3/notes.txt"),
    ]
    clear_former_outputs(load_params())
    assert all(path.exists() for path in [current, *mine])
    assert not any(path.exists() for path in [*former, Path("models/seed-3/x")])


def test_data_in_the_project_is_ignored_once_whatever_its_name(file):
    params = load_params()
    data = params.data.model_copy(update={"folder": Path("fotos [1]")})
    params = params.model_copy(update={"data": data, "demo": {}})
    assert keep_out_of_git(params) == [Path("fotos [1]")]
    assert keep_out_of_git(params) == []
    assert Path(".gitignore").read_text().endswith("/fotos \\[1\\]\n")

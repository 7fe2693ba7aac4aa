"""A small demo study, through the real `dvc` command."""

import csv
import os
import re
import signal
import sys
from collections import defaultdict

import pytest
from processes import gone, run, start, until

from legenda.api import caption
from legenda.captioner.decoding.bank import CaptionBank
from legenda.core.code import INERT_MODULES
from legenda.core.files import read_json
from legenda.demo.dataset import write_dataset
from legenda.pipeline.pins import INERT, UNPINNED


def shrink(params):
    params["demo"]["dataset"]["scenes"] = params["demo"]["checkpoints"]["scenes"] = 200
    params["study"] |= {"encoders": ["vit"], "decoders": ["gportuguese2"]}
    params["study"]["baselines"] = ["consensus"]
    params["score"]["resamples"] = 200


@pytest.fixture(scope="module")
def study(new_study):
    folder = new_study("demo", shrink)
    output = run(folder, "dvc", "repro", HF_HUB_OFFLINE="1", PYTHONPROFILEIMPORTTIME="1")
    (folder / ".git/repro.log").write_text(output)
    for command in ("add .", "commit -m Study"):
        run(folder, "git", *command.split())
    return folder


def ran(output):
    return re.findall(r"Running stage '([^']+)'", output)


def test_each_model_is_scored_on_both_sources_by_six_metrics(study):
    with (study / "reports/results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["system"] in ("vit-gportuguese2", "own")]
    assert len({(row["system"], row["trained_on"], row["tested_on"]) for row in rows}) == 8
    for row in rows:  # across sources, so small a model may share no four words with a reference
        scores = [float(score) for score in list(row.values())[3:]]
        assert len(scores) == 6
        assert min(scores) > 0 or row["trained_on"] != row["tested_on"]
    assert "Demo: drawn scenes" in (study / "reports/index.html").read_text()
    assert re.search("Demo.*", run(study, "dvc", "metrics", "show"))


def test_nothing_is_left_to_do(study):
    assert "up to date" in run(study, "dvc", "status")


def test_each_stages_pin_covers_all_that_it_really_imported(study):
    logs = (study / ".git/repro.log").read_text().split("> python src/legenda/pipeline/stages ")[1:]
    imported = defaultdict(set)
    for log in logs:
        stage = log.split()[0].replace("-", "_")
        imported[stage] |= set(re.findall(r"\| +(legenda\.[\w.]+)$", log, re.MULTILINE))
    # What starts every stage only checks the params, and finds and guards the files.
    guards = (
        imported["pin_code"] | INERT | INERT_MODULES | {"legenda.pipeline.lock", "legenda.tracking"}
    )
    assert "legenda.captioner.model" in imported["train"] - guards
    for stage in imported.keys() - UNPINNED:
        pinned = read_json(study / "data/pins/code" / stage)["modules"]
        assert imported[stage] - guards <= pinned.keys(), stage


def test_a_checkpoint_is_write_protected_and_anyone_can_read_it(study):
    assert {
        file.stat().st_mode & 0o777 for file in study.glob("models/*/*native/*.safetensors")
    } == {0o444}


def test_a_switch_to_other_data_leaves_no_model_of_the_demo(study, tmp_path):
    run(tmp_path, "cp", "-a", study, "copy")
    write_dataset(tmp_path / "photos", 20)
    run(tmp_path / "copy", "legenda", "preset", "cpu", "--data", "../photos")
    assert not [*tmp_path.glob("copy/models/own/*"), *tmp_path.glob("copy/models/study/*")]


def test_captioning_the_files_gives_the_pipelines_captions(study):
    predicted = read_json(study / "data/predictions/own/native/captions.json")
    files = [study / "data/demo/images" / each["image_id"] for each in predicted]
    assert caption(study / "models/own/native", files) == predicted


def test_a_wrong_name_stops_the_first_stage(study):
    output = run(study, "dvc", "exp", "run", "--temp", "-S", "model.encoder=vt", succeeds=False)
    assert ran(output) == ["check"]
    assert "model.encoder: unknown name 'vt'. Choose from: " in output
    assert "Traceback" not in output


def test_an_experiment_retrains_only_your_own_model(study):
    output = run(
        study, "dvc", "exp", "run", "--temp", "-n", "mine", "-S", "model.encoder=vit", "own"
    )
    assert [name for name in ran(output) if "train" in name] == ["train-own"]
    rows = csv.DictReader(run(study, "dvc", "exp", "show", "--csv").splitlines())
    [row] = [row for row in rows if row["Experiment"] == "mine"]
    assert row["model.encoder"] == "vit"
    assert float(row["best_val_cider_d.native"]) > 0


def test_a_model_of_both_sources_trains_once_says_so_and_has_no_drop(study, tmp_path):
    run(tmp_path, "cp", "-a", study, "copy")
    changes = ["recipe.all_sources=true", "recipe.epochs=2", "search.samples=4"]
    output = run(copy := tmp_path / "copy", "dvc", "exp", "run", *(f"-Smodel.{x}" for x in changes))
    first, second = (
        read_json(copy / "models/own" / s / "run.json") for s in ("native", "translated")
    )
    assert output.count("own on native:  epoch 1 ") == 1
    assert first["training"] == second["training"]
    assert first["id"] != second["id"]
    assert {path.suffix for path in tmp_path.glob(".cache/training/*")} <= {".lock"}
    assert "own (native+translated)" in (copy / "reports/tables/gaps.md").read_text()

    with (copy / "reports/results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["system"] == "own"]
    assert [row["trained_on"] for row in rows] == ["native+translated"] * 2
    metrics = read_json(copy / "reports/metrics.json")
    for row in rows:
        assert float(row["meteor"]) == metrics[f"native+translated_to_{row['tested_on']}"]["meteor"]
    assert "own" not in (copy / "reports/drop.csv").read_text()

    predicted = read_json(copy / "data/predictions/own/translated/captions.json")
    files = [copy / "data/demo/images" / each["image_id"] for each in predicted]
    assert caption(copy / "models/own/translated", files, samples=4) == predicted


def test_text_without_photos_trains_only_your_model_and_never_leaks(study, tmp_path):
    run(tmp_path, "cp", "-a", study, "copy")
    splits = read_json((copy := tmp_path / "copy") / "data/validated/native.json")
    held_out = [f"{image}#0\tUm segredo." for x in ("val", "test") for image in splits[x]]
    more = [f"mais{n}.jpg#0\tUm andaime de número {n} na rua." for n in range(30)]
    (copy / "more.txt").write_text("\n".join([*held_out, *more]), encoding="utf-8")
    changes = ["recipe.caption_bank=true", "recipe.epochs=2", "search.samples=4"]
    options = [f"-Smodel.{x}" for x in [*changes, "search.neighbours=3"]]
    output = run(copy, "dvc", "exp", "run", "-S+model.text.native=more.txt", *options)
    assert [x for x in ran(output) if x.startswith("train") and "budget" not in x] == ["train-own"]
    assert "more.txt" not in run(copy, "git", "log", "--all", "--name-only")

    assert list(read_json(copy / "data/.text/native.json")) == [f"mais{n}.jpg" for n in range(30)]
    native, translated = (copy / "models/own" / x for x in ("native", "translated"))
    assert read_json(native / "run.json")["params"]["text_captions"] == 30
    assert "text_captions" not in read_json(translated / "run.json")["params"]
    assert len(CaptionBank.load(str(native)).entries) == len(splits["train"]) + 30
    predicted = read_json(copy / "data/predictions/own/native/captions.json")
    files = [copy / "data/demo/images" / each["image_id"] for each in predicted]
    assert caption(native, files) == predicted


def test_a_budget_study_leaves_the_study_and_the_champion_alone(study, tmp_path):
    run(tmp_path, "cp", "-a", study, "copy")
    copy = tmp_path / "copy"
    output = run(copy, "dvc", "exp", "run", "-S", "budget.images=[0,161]", succeeds=False)
    assert ran(output) == ["check"]
    assert "161 is more than the 160 training images that native has" in output

    output = run(copy, "dvc", "exp", "run", "-S", "budget.images=[0,8,24]")
    assert ran(output) == ["check", "train-budget", "score-budget", "report", "register"]
    assert (copy / "reports/results.csv").read_text() == (study / "reports/results.csv").read_text()
    rows = list(csv.DictReader((copy / "reports/budget.csv").read_text().splitlines()))
    assert [row["images"] for row in rows] == ["0", "8", "24", "8", "24"]
    small, large, start, combined = (
        set(read_json(copy / "models/budget" / name / "training_images.json")["sha256"])
        for name in (
            "alone-8-native",
            "alone-24-native",
            "combined-0-translated",
            "combined-8-native",
        )
    )
    assert (len(small), len(large), len(start)) == (8, 24, 160)
    assert small < large
    assert combined == start


def test_your_model_goes_on_from_the_champion_and_says_what_that_saw(study, tmp_path):
    run(tmp_path, "cp", "-a", study, "copy")
    copy, parent = tmp_path / "copy", "model.start_from=models:/legenda@champion"
    output = run(
        copy, "dvc", "exp", "run", "-S", parent, "-S", "model.decoder=bertimbau", succeeds=False
    )
    assert ran(output) == ["check"]
    assert "model.start_from is of another architecture" in output

    run(copy, "git", "checkout", "params.yaml")
    run(copy, "cp", "-r", "models/own/native", "../parent")
    run(copy, "cp", "-r", "data/demo", "../photos")
    splits = tmp_path / "photos/splits"
    for old, new in [("train", "swap"), ("test", "train"), ("swap", "test")]:
        (splits / f"{old}.txt").rename(splits / f"{new}.txt")
    changes = ["-Smodel.start_from=../parent", "-Smodel.recipe.epochs=1", "-Ssources=[native]"]
    changes += ["-Sdata.folder=../photos", "-Sscore.metrics=[cider_d]"]
    output = run(copy, "dvc", "exp", "run", *changes, "train-own")
    assert "model.start_from trained on 160 of the test images" in output
    child, parent = (read_json(x / "run.json") for x in (copy / TRAINED, tmp_path / "parent"))
    assert child["params"]["start_from"] == "../parent"
    assert child["curve"][0]["val_loss"] < parent["curve"][0]["val_loss"]


def edit(folder, old, new):
    file = folder / "params.yaml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def copy(study, tmp_path):
    """The study with a longer training of your own model ahead, and the encoder learning too."""
    run(tmp_path, "cp", "-a", study, "copy")
    edit(tmp_path / "copy", "freeze_encoder: true", "freeze_encoder: false")
    edit(tmp_path / "copy", "sources: [native, translated]", "sources: [native]")
    return tmp_path / "copy"


TRAIN = ("dvc", "repro", "--single-item", "--no-run-cache", "train-own")
TRAINED = "models/.trained/own/native"


def test_a_training_that_is_killed_or_whose_params_change_resumes_to_the_same_weights(
    copy, tmp_path
):
    states, lock = tmp_path / ".cache/training", (copy / "dvc.lock").read_text()
    run(copy, sys.executable, "src/legenda/pipeline/stages", "train", "own")
    weights = (copy / TRAINED / "model.safetensors").read_bytes()
    run(tmp_path, "rm", "-r", states)

    process = start(copy, *TRAIN)
    until(lambda: any(states.glob("*.pt")))
    stage = process.children(recursive=True)
    while not any(states.glob(".draft-*")):  # the kill comes as it writes its next state
        assert process.poll() is None
    os.killpg(process.pid, signal.SIGKILL)
    until(lambda: all(gone(each.pid) for each in [process, *stage]))
    process.communicate()
    assert not (copy / TRAINED).exists()

    process = start(copy, *TRAIN)
    assert any("own on native" in line for line in process.stdout)  # it has read the params
    edit(copy, "epochs: 5", "epochs: 6")
    output, _ = process.communicate()
    assert "model.recipe changed in params.yaml while this stage ran" in output
    assert process.returncode
    assert (copy / "dvc.lock").read_text() == lock

    edit(copy, "epochs: 6", "epochs: 5")
    assert "epoch 5/5" not in run(copy, *TRAIN)
    assert (copy / TRAINED / "model.safetensors").read_bytes() == weights


def test_more_seeds_train_only_what_is_new_and_give_the_spread(study, tmp_path):
    run(tmp_path, "cp", "-a", study, "copy")
    output = run(tmp_path / "copy", "dvc", "exp", "run", "-S", "study.seeds=[0,1]", "report")
    assert output.count("vit-gportuguese2 on native:  epoch 1 ") == 1
    first, again, second = (
        read_json(tmp_path / f"copy/models/{lane}/vit-gportuguese2-native/run.json")
        for lane in ("study", "seed-0", "seed-1")
    )
    assert first == again
    assert (first["params"]["seed"], second["params"]["seed"]) == (0, 1)
    assert first["curve"] != second["curve"]
    own, again, other = (
        read_json(tmp_path / f"copy/models/{lane}/native/run.json")
        for lane in ("own", "own-seed-0", "own-seed-1")
    )
    assert own == again and other["params"] == own["params"] | {"seed": 1}
    spread = (tmp_path / "copy/reports/tables/seeds.csv").read_text()
    assert "vit-gportuguese2" in spread and ",own," in spread


@pytest.mark.slow
def test_a_full_disk_is_a_message_and_leaves_no_half_written_output(copy, tmp_path):
    run(copy, *TRAIN)  # so that the pixels are stored already
    stage = f"{sys.executable} src/legenda/pipeline/stages train own"
    run(copy, "rm", "-r", TRAINED, tmp_path / ".cache/training")
    output = run(copy, "bash", "-c", f"trap '' XFSZ; ulimit -f 200; {stage}", succeeds=False)
    assert re.search(r"error: .*File too large: .*\.pt", output)
    assert "Traceback" not in output
    assert not (copy / TRAINED).exists()
    assert not [*tmp_path.rglob(".draft-*"), *tmp_path.rglob(".cache/training/*.pt")]


@pytest.mark.slow
def test_two_processes_under_torchrun_learn_what_one_does(copy):
    edit(copy, "freeze_encoder: false", "freeze_encoder: true")
    alone = read_json(copy / TRAINED / "run.json")["curve"]
    run(copy, "rm", "-r", "models/own")  # or the stage would take the model from there
    edit(copy, "launcher: null", "launcher: torchrun --master-addr 127.0.0.1 --nproc-per-node 2")
    logs = copy / "torchrun"
    run(copy, *TRAIN, GLOO_SOCKET_IFNAME="lo", PET_LOG_DIR=str(logs))
    assert {path.name for path in logs.glob("*/attempt_0/*")} == {"0", "1"}
    together = read_json(copy / TRAINED / "run.json")["curve"]
    for one, two in zip(alone, together, strict=True):
        assert two["train_loss"] == pytest.approx(one["train_loss"], rel=1e-3)
        assert two["val_loss"] == pytest.approx(one["val_loss"], rel=1e-3)

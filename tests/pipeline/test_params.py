import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from tiny_models import write_checkpoint

from legenda.core.errors import LegendaError
from legenda.pipeline import paths
from legenda.pipeline.params import load_params, parse_params
from legenda.pipeline.presets import NAMES, apply_preset
from legenda.pipeline.stages import check
from legenda.pipeline.systems import systems

ROOT = Path(__file__).parents[2]


def changed(file, changes):
    values = YAML(typ="safe").load(file)
    for key, value in changes.items():
        *parents, last = key.split(".")
        section = values
        for parent in parents:
            section = section[parent]
        section[last] = value
    return parse_params(values)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("model.encodr", "vit", "model.encodr: unknown key. Choose from: encoder, decoder"),
        ("model.recipe.epoch", 1, "model.recipe.epoch: unknown key. Choose from: epochs"),
        ("vlms.smolvlm.promt", "", "vlms.smolvlm.promt: unknown key. Choose from: checkpoint"),
        ("model.encoder", "vitt", "model.encoder: unknown name 'vitt'. Choose from: vit, swin"),
        ("study.decoders", ["gpt"], "study.decoders: unknown name 'gpt'. Choose from: bertimbau"),
        ("study.vlms", ["gpt5"], "study.vlms: unknown name 'gpt5'. Choose from: vitucano-1b"),
        ("study.recipe.epochs", 0, "study.recipe.epochs: Input should be greater than 0, not 0"),
        ("study.recipe.select_by", "bleu", "Input should be 'cider_d' or 'rouge_l', not 'bleu'"),
        ("score.metrics", ["spice"], "choose from cider_d, bleu4"),
        ("sources", ["a; rm x"], "'a; rm x' may hold only letters, digits"),
        ("sources", ["native", "native"], "sources: 'native' is named 2 times"),
        ("study.outside", {"own": "own.json"}, "study: 'own' is named 2 times"),
        ("data.folder", "photos", "is the demo's miniature, which knows only drawn scenes"),
    ],
)
def test_a_wrong_param_is_named_with_the_valid_choices(file, key, value, message):
    with pytest.raises(LegendaError, match=re.escape(message)):
        changed(file, {key: value})


def test_broken_yaml_is_a_message(file):
    file.write_text("model: [")
    with pytest.raises(LegendaError, match="is not valid YAML"):
        load_params()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoders.vit": "my/models/vit"}, "encoders.vit: there is no folder my/models/vit"),
        ({"decoders.bertimbau": "."}, "decoders.bertimbau: the folder . has no config.json"),
        ({"study.outside": {"x": "x.json"}}, "study.outside.x: there is no file x.json"),
        ({"study.vlms": ["gpt-4o"]}, "export OPENAI_API_KEY"),
    ],
)
def test_the_check_stage_stops_on_what_is_out_of_reach(file, monkeypatch, changes, message):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(LegendaError, match=re.escape(message)):
        check.run(changed(file, changes))


@pytest.mark.parametrize(
    ("key", "kind", "message"),
    [
        ("encoders.vit", "bert", "can't be an encoder: it is a bert model"),
        ("decoders.bertimbau", "vit", "can't load"),
    ],
)
def test_the_check_stage_stops_on_a_model_that_cannot_be_built(file, key, kind, message):
    folder = write_checkpoint(file.parent / kind, kind)
    with pytest.raises(LegendaError, match=message):
        check.run(changed(file, {key: folder}))


def test_a_missing_dataset_folder_passes_only_once_it_has_been_ingested(file):
    changes = {"demo.dataset.path": "photos", "data.folder": "photos"}
    params = changed(file, changes).model_copy(
        update={"demo": {"checkpoints": load_params().demo["checkpoints"]}}
    )
    with pytest.raises(LegendaError, match="there is no folder photos"):
        check.run(params)
    used = {"sources": params.sources, "data.folder": "photos", "data.hub": {}, "data.limit": {}}
    lock = {"stages": {"ingest-captions": {"params": {"params.yaml": used}}}}
    YAML().dump(lock, Path("dvc.lock"))
    check.run(params)
    with pytest.raises(LegendaError, match="there is no folder photos"):
        check.run(params.model_copy(update={"sources": ["other"]}))


def test_the_systems_come_from_the_params(file):
    params = changed(file, {"study.seeds": [0, 7], "study.vlms": ["smolvlm"]})
    keys = [system.key for system in systems(params)]
    assert len(keys) == len(set(keys)) == 18 + 2 + 4 + 1
    assert {system.seed for system in systems(params, "seed-7")} == {7}
    assert str(paths.model(systems(params)[0])) == "models/study/vit-bertimbau-native"
    assert str(paths.model(systems(params, "own")[0])) == "models/own/native"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("data.folder", "data"),
        ("data.folder", "."),
        ("data.folder", "data/images"),
        ("study.outside", {"x": "data/predictions/own/mine.json"}),
        ("study.outside", {"x": "data/predictions/study/x/captions.json"}),
    ],
)
def test_an_input_may_not_lie_where_the_pipeline_writes(file, key, value):
    with pytest.raises(LegendaError, match="which the pipeline writes"):
        changed(file, {"score.metrics": ["cider_d"], key: value})


@pytest.mark.parametrize("name", ["cpu", "paper"])
def test_a_real_preset_leaves_nothing_of_the_demo_and_the_demo_comes_back(file, name):
    demo = load_params()
    comments = re.findall("# .*", file.read_text())
    assert apply_preset(name)
    assert "demo" not in load_params().model_dump_json(exclude={"demo"}).lower()
    assert not apply_preset(name)
    apply_preset("demo")
    assert load_params() == demo
    assert re.findall("# .*", file.read_text()) == comments


def test_every_preset_sets_the_same_keys():
    presets = (ROOT / "src/legenda/pipeline/presets" / f"{name}.yaml" for name in NAMES)
    assert len({frozenset(YAML(typ="safe").load(preset)) for preset in presets}) == 1


def test_a_preset_keeps_the_models_that_the_user_added(file):
    file.write_text(file.read_text().replace("\nencoders:\n", "\nencoders:\n  mine: me/mine\n"))
    apply_preset("cpu")
    assert load_params().encoders["mine"] == "me/mine"


@pytest.mark.parametrize("name", NAMES)
def test_data_replaces_the_presets_own_and_no_miniature_scores_it(file, tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("photos")
    for part, text in {
        "images/a.jpg": "",
        "captions/crowd.csv": "image,caption\na.jpg,Um cão corre.",
        "captions/native.token": "a.jpg#0\tUm cachorro corre.",
        "captions/english.token": "a.jpg#0\tA dog runs in the park.",
    }.items():
        (folder / part).parent.mkdir(exist_ok=True)
        (folder / part).write_text(text, encoding="utf-8")
    apply_preset(name, Path("..") / folder.name)
    params = load_params()
    assert (params.data.folder, params.data.hub, params.sources) == (
        folder,
        {},
        ["native", "crowd"],
    )
    assert "dataset" not in params.demo
    assert ("bertscore" in params.score.metrics) == (name != "demo")


def test_text_stays_with_its_dataset_and_needs_a_preset_with_a_bank(file):
    folder, text = file.parent / "photos", Path("more.txt")
    (folder / "images").mkdir(parents=True)
    (folder / "captions").mkdir()
    for part in (folder / "images/a.jpg", text):
        part.touch()
    for source in "ab":
        (folder / f"captions/{source}.token").write_text("a.jpg#0\tUm gato dorme.")
    apply_preset("cpu", folder, text={"a": text})
    assert not apply_preset("cpu", folder)
    apply_preset("cpu", folder, text={"b": text})
    assert load_params().model.text == {"a": text, "b": text}
    with pytest.raises(LegendaError, match="which the demo preset lacks"):
        apply_preset("demo", folder, text={"a": text})
    apply_preset("demo", folder)
    assert load_params().model.text == {}


def test_a_failed_preset_leaves_the_file_alone(file):
    before = file.read_text()
    for arguments in (["gpu"], ["cpu", Path("nowhere")]):
        with pytest.raises(LegendaError):
            apply_preset(*arguments)
    assert file.read_text() == before

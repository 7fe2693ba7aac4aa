"""Tables say whose CLIP-Score they show, and which models saw captions without photos."""

import csv
from contextlib import chdir
from dataclasses import replace

import pytest
from synthetic_study import make_params, write_study

from legenda.core.errors import LegendaError
from legenda.core.files import read_json, write_json
from legenda.core.records import SystemId
from legenda.metrics.health import TITLES
from legenda.pipeline.stages import report as stage
from legenda.report.api import report
from legenda.report.caveats import Caveats
from legenda.report.reading import read_results_and_text
from legenda.report.study_tables import health_table

SIGLIP, TOWER = "timm/ViT-B-16-SigLIP2", "google/siglip2-base-patch16-224"
WITHOUT_SYSTEMS = {"table2", "cuts", "bias_base_rates"}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A report in which the own model shares the scorer's encoder, and its recipe takes text."""
    root = tmp_path_factory.mktemp("study")
    params = make_params(
        encoders={"vit": "vit", "siglip2": TOWER},
        model__encoder="siglip2",
        study__encoders=["vit"],
        study__decoders=["gpt"],
        study__seeds=[0, 1],
        budget__images=[5, 20],
        score__clipscore={"checkpoint": SIGLIP},
        score__protocols=["default", "paper"],
    )
    write_study(root, params, 20)
    for pattern in ("own/*", "budget/combined-*"):
        for file in root.glob(f"data/predictions/{pattern}/info.json"):
            info = read_json(file)
            info["run"]["params"]["text_captions"] = 120_000
            write_json(file, info)
    with chdir(root):
        stage.run(params)
    return root / "reports"


def records(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def texts(out):
    return {path.stem: path.read_text("utf-8") for path in out.glob("tables/*.md")}


def test_every_table_of_clip_scores_names_the_scorer_its_scale_and_whom_it_favours(out):
    shown = {name: text for name, text in texts(out).items() if "CLIP-Score |" in text}
    assert {"table3", "table4_paper_protocol", "drop", "seeds", "budget"} <= set(shown)
    for name, text in shown.items():
        assert f"by {SIGLIP}, on that scorer's own scale" in text and "It favours" in text, name
        assert ("encoder of own is of the scorer's family" in text) == ("| own" in text), name
    assert not any("It favours" in text for name, text in texts(out).items() if name not in shown)
    assert SIGLIP in (out / "tables/table3.tex").read_text("ascii")
    assert SIGLIP in (out / "index.html").read_text("utf-8").partition('id="cases"')[2][:900]


@pytest.mark.parametrize(
    ("scorer", "encoder", "akin"),
    [
        (f"{SIGLIP}@abc", TOWER, True),
        (SIGLIP, "google/siglip-base-patch16-224", False),
        (SIGLIP, "siglip2/vit", False),
        ("laion/CLIP-ViT-B-32-laion2B-s34B-b79K", "openai/clip-vit-base-patch32", True),
        ("hiaac-nlp/CAPIVARA", "google/vit-base-patch16-224", False),
    ],
)
def test_a_family_is_known_by_the_checkpoints_names(scorer, encoder, akin):
    note = Caveats({}, scorer, {"own": encoder}).clip_note([SystemId("own")])
    assert ("family" in note) == akin
    assert ("as in the paper" in note) == ("CAPIVARA" in scorer)


def test_every_table_marks_exactly_the_models_that_saw_text(out):
    for name, text in texts(out).items():
        lines = [] if name in WITHOUT_SYSTEMS else records(out / f"tables/{name}.csv")
        marked = [bool(x.get("System mark") or x.get("Images mark")) for x in lines]
        if name == "budget":
            assert marked == [True] * 3 + [False] * 2
        else:
            assert marked == [x["System"].startswith("own") for x in lines], name
        assert ("also given 120,000 captions without photos" in text) == any(marked), name
    assert "‡ The training of own (native) and own (translated) was also" in texts(out)["table3"]
    assert r"own\textsuperscript{\ddag} &" in (out / "tables/table3.tex").read_text("ascii")
    assert ">own‡</th>" in (out / "index.html").read_text("utf-8")


def test_results_csv_carries_the_count_into_a_report_of_its_own(out, tmp_path, capsys):
    counts = {(x["system"] == "own", x["text_captions"]) for x in records(out / "results.csv")}
    assert counts == {(True, "120000"), (False, "0")}
    report(out / "results.csv", tmp_path, language="pt")
    table = texts(tmp_path)["table3"]
    assert "‡ O treino de own (nativas) e own (traduzidas) também recebeu 120.000 legendas" in table
    assert "na escala própria do seu avaliador" in table and "Ele favorece" in table
    assert "Left out" not in capsys.readouterr().err


@pytest.mark.parametrize("count", ["1.5", "-3", "many"])
def test_a_count_that_is_none_is_refused(tmp_path, count):
    file = tmp_path / "results.csv"
    file.write_text(f"system,trained_on,tested_on,bleu4,text_captions\na,b,b,20,{count}\n")
    with pytest.raises(LegendaError, match="line 2, text_captions"):
        read_results_and_text(file)


def test_scores_stored_without_a_health_figure_show_a_dash(study_of):
    study, newest = study_of(), list(TITLES)[-1]
    older = [
        replace(each, health={key: x for key, x in each.health.items() if key != newest})
        for each in study.results
    ]
    lines = health_table(replace(study, results=older)).panels[0].rows
    assert {line[-2] for line in lines} == {None}

"""`model.text`: what is read, and what is kept out."""

import random

import openpyxl
import pytest

from legenda.core.errors import LegendaError
from legenda.pipeline import text_only
from legenda.pipeline.text_only import read_text_only, require_language, set_apart, unseen

LINES = ["Um cão, preto, corre na grama.", 'Uma placa diz "pare"; um homem olha.']
SOURCES = {
    "native": {
        "train": {"fotos/1.jpg": ["Um gato dorme."]},
        "val": {"fotos/2.jpg": ["Uma menina pula.", "Uma criança brinca."]},
        "test": {"fotos/3.jpg": ["Um barco no mar."]},
    },
    "other": {"train": {}, "val": {}, "test": {"fotos/4.jpg": ["Dois homens pescam."]}},
}


def read(tmp_path, name, content):
    (file := tmp_path / name).write_text(content, encoding="utf-8", newline="")
    return read_text_only(file, "utf-8", {}, "native")


@pytest.mark.parametrize("seed", range(5))
def test_plain_lines_are_captions_however_they_were_saved(tmp_path, seed):
    choose = random.Random(seed).choice
    end, start = choose(["\n", "\r\n", "\n\n", " \r", "\t\n"]), choose(["", "\ufeff", "\n"])
    found = read(tmp_path, choose(["a.txt", "A.TXT"]), start + end.join(LINES) + choose(["", end]))
    assert list(found.values()) == [[each] for each in LINES]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "7.jpg#0\tUm cão corre.\n7.jpg#1\tUm cão pula.\n"),
        ("a.txt", "image,caption\n7.jpg,Um cão corre.\n7.jpg,Um cão pula.\n"),
        ("a.json", '{"7.jpg": ["Um cão corre.", "Um cão pula."]}'),
    ],
)
def test_captions_with_ids_stay_together(tmp_path, name, content):
    assert read(tmp_path, name, content) == {"7.jpg": ["Um cão corre.", "Um cão pula."]}


A, B = LINES
QUOTED = '"' + B.replace('"', '""') + '"'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", f"Mais fotos de março\n=====\n\n{A}\n{B}"),
        ("a.txt", f"1. {A}\n2.\t{B}"),
        ("a.txt", f"Legendas:\n- {A}\n- {B}"),
        ("a.txt", f"{A}\n{B}\n{A}"),
        ("a.txt", f"# Cães do bairro\n{A}\n## Pessoas na rua\nFotos de praia:\n{B}"),
        ("a.txt", f"1.{A}\n2){B}"),
        ("a.csv", f',caption\n0,"{A}"\n1,{QUOTED}\n'),
        ("a.csv", f'caption\n"{A}"\n{QUOTED}\ncaption\n'),
        ("a.csv", f"Legenda;;\n{A};;\n;;\n{QUOTED};;\n"),
        ("a.csv", f'"{A.replace(" ", chr(10), 1)}"\n{QUOTED}'),
    ],
)
def test_titles_numbers_quotes_and_repeats_are_no_part_of_the_captions(tmp_path, name, content):
    assert list(read(tmp_path, name, content).values()) == [[A], [B]]


@pytest.mark.parametrize("numbers", [[None] * 4, [None, 0, 1, 2]])
def test_a_sheet_of_one_column_is_read_like_lines(tmp_path, numbers):
    book = openpyxl.Workbook()
    for row in zip(numbers, ["Legenda", A, None, B], strict=True):
        book.active.append(row)
    book.save(file := tmp_path / "a.xlsx")
    assert list(read_text_only(file, "utf-8", {}, "native").values()) == [[A], [B]]


@pytest.mark.parametrize("row", ["{}#0 {}", "{} {}", "{},{}", "{};{}", "{}: {}", "{} – {}"])
def test_an_id_without_an_extension_is_no_part_of_its_caption(tmp_path, row):
    text = read(tmp_path, "a.txt", "\n".join(row.format(n, "Um barco no mar.") for n in (3, 9)))
    assert text == {"3": ["Um barco no mar."], "9": ["Um barco no mar."]}


def test_a_first_caption_without_its_full_stop_is_no_title(tmp_path):
    assert len(read(tmp_path, "a.txt", f"Um gato dorme\n{A}\n{B}")) == 3


def test_an_id_among_plain_lines_is_refused(tmp_path):
    with pytest.raises(LegendaError, match=r"has an id.*line 3"):
        read(tmp_path, "a.txt", f"{A}\n{B}\n3#0 Um barco no mar.")


@pytest.mark.parametrize("label", ["Foto {}: ", "praia: ", "praia do sul - ", "Legenda – "])
def test_labels_are_refused_since_they_would_hide_a_held_out_caption(tmp_path, label):
    with pytest.raises(LegendaError, match="begin with a label"):
        read(tmp_path, "a.txt", "\n".join(label.format(n) + x for n, x in enumerate(LINES)))


def test_the_file_name_that_the_message_asks_for_is_an_id(tmp_path):
    assert list(read(tmp_path, "a.txt", f"praia.jpg: {A}\nrua.jpg: {B}")) == [
        "praia.jpg",
        "rua.jpg",
    ]


def test_further_columns_without_ids_are_refused_with_the_way_out(tmp_path):
    with pytest.raises(LegendaError, match="keep only the captions'"):
        read(tmp_path, "a.csv", "legenda;autor\nUm cão corre.;Ana\nUm gato dorme.;Ana\n")


def test_garbled_foreign_and_overlong_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(LegendaError, match=r"garbled accents.*line 2"):
        read(tmp_path, "a.txt", "Um gato dorme.\nUm cÃ£o corre.")
    with pytest.raises(LegendaError, match="in English"):
        require_language({"a": ["A dog is running on the grass."]}, {"b": LINES})
    monkeypatch.setattr(text_only, "MOST_CAPTIONS", 1)
    with pytest.raises(LegendaError, match="the limit is 1"):
        read(tmp_path, "a.txt", "\n".join(LINES))


@pytest.mark.parametrize("name", ["fotos/2.jpg", "2", "3.PNG", "outras/4.jpg", "0003", "1.jpg"])
def test_no_caption_of_a_datasets_picture_is_kept_under_any_spelling_of_its_id(name):
    assert unseen({name: ["Algo novo."], "9.jpg": LINES}, SOURCES) == {"9.jpg": LINES}


def test_a_held_out_picture_under_another_id_is_known_by_its_captions():
    chance = ["Um barco no mar.", *LINES]
    text = {"a": ["uma menina pula", "Algo novo."], "b": ["DOIS HOMENS PESCAM!"], "c": chance}
    assert unseen(text, SOURCES) == {"c": chance}


def test_the_captions_of_a_copy_that_validation_dropped_are_kept_out():
    text = {"COPIA.jpg": ["Algo novo."], "9.jpg": LINES}
    assert unseen(text, SOURCES, ["fotos/1.jpg", "fotos/copia"]) == {"9.jpg": LINES}


def test_two_sources_share_only_the_ids_that_are_file_names():
    text = {"101": [A], "7.jpg": [B]}
    assert set_apart(text, "native").keys() & set_apart(text, "other").keys() == {"7.jpg"}

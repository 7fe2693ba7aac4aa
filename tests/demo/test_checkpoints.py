import os
import shutil
import subprocess
import sys
from random import Random
from statistics import mean

import bert_score
import open_clip
import pytest
import torch
from demo_claims import altered, verdicts
from safetensors.torch import load_file
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer

from legenda.demo.captions import STYLES, caption, describe
from legenda.demo.checkpoints import NAMES, write_checkpoints
from legenda.demo.dataset import dataset_scenes
from legenda.demo.drawing import draw
from legenda.demo.facts import FACTS, cell_facts
from legenda.demo.scenes import Scene, Thing

DECODERS = ["bertimbau", "distilbertimbau", "gportuguese2"]
PRETRAINING = 8000  # scenes, as in the demo preset
SCENES = [scene for scene in dataset_scenes(240).values() if scene.prop][:200]


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """All seven, barely pretrained."""
    folder = tmp_path_factory.mktemp("raw")
    write_checkpoints(folder, 200)
    return folder


@pytest.fixture(scope="module")
def scorers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scorers")
    write_checkpoints(folder, PRETRAINING, ["bertimbau", "clip"])
    return folder


def test_another_process_writes_the_same_bytes_elsewhere_with_more_threads(raw, tmp_path):
    code = (
        f"import pathlib, torch; torch.set_num_threads({torch.get_num_threads() + 1});"
        "from legenda.demo.checkpoints import write_checkpoints;"
        "write_checkpoints(pathlib.Path('.'), 200)"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=offline, check=True)
    assert {path.name for path in tmp_path.iterdir()} == set(NAMES)
    for path in raw.glob("*/*"):
        assert path.read_bytes() == (tmp_path / path.relative_to(raw)).read_bytes(), path


@pytest.mark.parametrize(
    ("name", "model_type", "shape"),
    [("vit", "vit", (37, 64)), ("deit", "vit", (37, 64)), ("swin", "swin", (36, 80))],
)
def test_encoders_give_a_grid_of_six_by_six(raw, name, model_type, shape):
    model = AutoModel.from_pretrained(raw / name)
    pixels = AutoImageProcessor.from_pretrained(raw / name)(draw(SCENES[0]), return_tensors="pt")
    assert model.config.model_type == model_type
    assert model(**pixels).last_hidden_state.shape[1:] == shape


def test_each_encoder_prepares_images_in_its_own_way(raw):
    files = [raw / name / "preprocessor_config.json" for name in ("vit", "swin", "deit")]
    assert len({path.read_text() for path in files}) == 3


def test_a_things_facts_lie_in_its_own_rows_and_columns():
    dog = Thing("cachorro", "preto", left=62, top=18)
    cells = cell_facts([Scene("neve", (dog,), False, None, None, False, "")], 6).view(6, 6, -1)
    marked = cells[..., FACTS.index(("subject", "cachorro"))].nonzero().tolist()
    assert marked == [[1, 4], [1, 5], [2, 4], [2, 5]]


def test_decoders_have_the_real_checkpoints_quirks(raw):
    bert, distil, gpt = (AutoConfig.from_pretrained(raw / name) for name in DECODERS)
    assert AutoTokenizer.from_pretrained(raw / "bertimbau").model_max_length > 10**9
    assert not bert.is_decoder
    assert (distil.model_type, distil.architectures) == ("bert", ["BertModel"])
    assert distil.num_hidden_layers < bert.num_hidden_layers
    assert not any("cls." in key for key in load_file(raw / "distilbertimbau/model.safetensors"))
    tokenizer = AutoTokenizer.from_pretrained(raw / "gportuguese2")
    assert tokenizer.pad_token is None
    assert tokenizer.eos_token_id == 0 != gpt.eos_token_id


@pytest.mark.parametrize("name", DECODERS)
def test_tokenizers_split_some_words_spell_any_and_fit_most_captions(raw, name):
    tokenizer, random = AutoTokenizer.from_pretrained(raw / name), Random(0)
    unseen = "Três crianças põem 2 maçãs no ônibus"
    assert tokenizer.decode(tokenizer(unseen).input_ids, skip_special_tokens=True) == unseen
    texts = [caption(scene, style, random) for scene in SCENES for style in STYLES.values()]
    words = {word for text in texts for word in text.split()[1:] if word.isalpha()}
    assert sum(len(tokenizer.tokenize(f" {word}")) > 1 for word in words) >= 5
    assert mean(len(tokenizer.tokenize(text)) < 25 for text in texts) > 0.95


def right_and_wrong(topic):
    """For each scene, a true caption and the same wording with one fact changed.

    Where the wording can't stay, as between a dog and a man, both are drawn alike.
    """
    random, pairs = Random(topic), []
    for scene in SCENES:
        other, wrong = altered(scene, topic, random), ""
        while verdicts(wrong, scene).get(topic, True):  # until it speaks of the changed fact
            seed, style = random.random(), random.choice(list(STYLES.values()))
            right, wrong = (caption(each, style, Random(seed)) for each in (scene, other))
        pairs.append((right, wrong))
    return [list(column) for column in zip(*pairs, strict=True)]


def clip_similarity(folder):
    model, prepare = open_clip.create_model_from_pretrained(f"local-dir:{folder}")
    tokenize = open_clip.get_tokenizer(f"local-dir:{folder}")
    pixels = torch.stack([prepare(draw(scene)) for scene in SCENES])
    images = model.eval().encode_image(pixels, normalize=True)
    return lambda texts: (images * model.encode_text(tokenize(texts), normalize=True)).sum(1)


def bert_similarity(folder):
    scorer, random = bert_score.BERTScorer(str(folder), num_layers=2, device="cpu"), Random(0)
    scorer._tokenizer.model_max_length = 128  # the miniature has none, like the real one
    references = [describe(scene, STYLES["native"], random) for scene in SCENES]
    return lambda texts: scorer.score(texts, references)[2]


@torch.no_grad()
def ranking_rates(similarity):
    """Topic -> how often the right caption scores above the wrong one. Chance is a half."""
    rates = {}
    for topic in ["place", "count", "subject", "subject colour", "prop"]:
        right, wrong = right_and_wrong(topic)
        rates[topic] = (similarity(right) > similarity(wrong)).float().mean().item()
    print(rates)
    return rates


def test_bertscore_ranks_a_right_caption_above_a_wrong_one(scorers):
    assert min(ranking_rates(bert_similarity(scorers / "bertimbau")).values()) > 0.85


def test_clip_ranks_a_right_caption_above_a_wrong_one_after_moving(scorers, tmp_path, monkeypatch):
    shutil.move(scorers / "clip", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    similarity = clip_similarity("moved")
    assert min(ranking_rates(similarity).values()) > 0.9
    assert 0.25 < similarity(right_and_wrong("place")[0]).mean() < 0.4


def test_a_barely_pretrained_clip_fails_that_ranking(raw):
    assert min(ranking_rates(clip_similarity(raw / "clip")).values()) < 0.7

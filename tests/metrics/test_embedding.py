"""BERTScore and CLIP-Score equal plain uses of their libraries, on imitated checkpoints."""

import os
import shutil
from collections import Counter

import bert_score
import numpy as np
import open_clip
import pytest
import torch
from hub_imitation import COMMIT, serve_model
from huggingface_hub import constants
from PIL import Image
from scorer_imitations import build_bertimbau, build_capivara, build_siglip

from legenda.core.errors import LegendaError
from legenda.core.files import cache_folder, read_json
from legenda.metrics import bertscore, clipscore, embedding
from legenda.metrics.api import score
from legenda.metrics.corpus import Example
from legenda.metrics.scoring import check_scorers
from legenda.metrics.settings import Scoring

TOLERANCE = {"atol": 1e-4, "rtol": 0}  # on the x100 scale
SIGLIP = "timm/ViT-B-16-SigLIP2"
LONG = "Um homem corre na praia " * 200
batch_sizes = pytest.mark.parametrize("batch_size", [1, 5, 64])


@pytest.fixture(scope="module")
def bertimbau(tmp_path_factory):
    return build_bertimbau(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def capivara(tmp_path_factory):
    return build_capivara(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for index in range(24):
        colours = rng.integers(256, size=(1, 2, 3), dtype="uint8")
        Image.fromarray(colours).save(folder / f"{index}.png")
    return folder


@pytest.fixture(autouse=True)
def several_groups(monkeypatch):
    monkeypatch.setattr(embedding, "TEXTS_AT_ONCE", 12)


def direct_bertscore(predictions, references, checkpoint, layer):
    texts = list(predictions.values()), list(references.values())
    return 100 * bert_score.score(*texts, model_type=str(checkpoint), num_layers=layer)[2].numpy()


@pytest.fixture(scope="module")
def bertimbau_with_a_limit(bertimbau, tmp_path_factory):
    from transformers import AutoTokenizer

    folder = shutil.copytree(bertimbau, tmp_path_factory.mktemp("limited"), dirs_exist_ok=True)
    AutoTokenizer.from_pretrained(folder, model_max_length=512).save_pretrained(folder)
    return folder


@batch_sizes
def test_bertscore_equals_the_library(corpus, bertimbau, bertimbau_with_a_limit, batch_size):
    references, predictions = corpus(images=8)
    predictions["3.png"] = LONG
    options = {"bert_checkpoint": bertimbau, "bert_layer": 3, "batch_size": batch_size}
    [result] = score(predictions, references, metrics=["bertscore"], **options)
    expected = direct_bertscore(predictions, references, bertimbau_with_a_limit, 3)
    np.testing.assert_allclose(result.per_image("bertscore"), expected, **TOLERANCE)


def test_the_imitation_breaks_the_library_as_bertimbau_does(bertimbau):
    with pytest.raises(OverflowError):
        direct_bertscore({"a": "um"}, {"a": ["um"]}, bertimbau, 1)


def test_a_path_with_t5_in_it_is_still_a_bert(bertimbau, tmp_path):
    folder = shutil.copytree(bertimbau, tmp_path / "bert5")
    [result] = score({"a": "um"}, {"a": "um"}, metrics=["bertscore"], bert_checkpoint=folder)
    assert result.scores["bertscore"] == pytest.approx(100)


@pytest.mark.slow
def test_bertscore_of_a_real_model_equals_the_library(corpus, hub):
    checkpoint = hub("google-bert/bert-base-multilingual-cased")
    references, predictions = corpus(images=6)
    options = {"bert_checkpoint": checkpoint, "bert_layer": 9}
    [result] = score(predictions, references, metrics=["bertscore"], **options)
    expected = direct_bertscore(predictions, references, checkpoint, 9)
    np.testing.assert_allclose(result.per_image("bertscore"), expected, **TOLERANCE)


def one_by_one(folder, pictures, predictions, references):
    """CLIP-Score and RefCLIPScore [images, 2], with nothing batched, shared or trimmed."""
    config = read_json(folder / "open_clip_config.json")["model_cfg"]["text_cfg"]
    if "proj" in config:
        config |= {"hf_proj_type": config.pop("proj"), "hf_pooler_type": config.pop("pooler_type")}
    name = f"local-dir:{folder}"
    model, transform = open_clip.create_model_from_pretrained(
        name, text_cfg=config | {"hf_model_pretrained": False}
    )
    model.eval()
    tokenizer, scores = open_clip.get_tokenizer(name), []
    for image, caption in predictions.items():
        text = model.encode_text(tokenizer(caption))
        picture = model.encode_image(transform(Image.open(pictures / image))[None])
        targets = [model.encode_text(tokenizer(each)) for each in references[image]]
        a = 2.5 * max(torch.cosine_similarity(text, picture).item(), 0)
        b = max(0, *(torch.cosine_similarity(text, each).item() for each in targets))
        scores.append([a, 2 * a * b / (a + b)])
    return 100 * np.array(scores)


@batch_sizes
def test_clipscore_equals_one_by_one(corpus, capivara, pictures, batch_size):
    references, predictions = corpus(images=16)
    predictions["3.png"] = LONG
    options = {"images": pictures, "clip_checkpoint": capivara, "batch_size": batch_size}
    [result] = score(predictions, references, metrics=["clipscore"], **options)
    expected = one_by_one(capivara, pictures, predictions, references)
    assert expected[3, 0] > 0  # so that a wrong cut of the long caption would show
    found = np.column_stack([result.per_image("clipscore"), result.per_image("refclipscore")])
    np.testing.assert_allclose(found, expected, **TOLERANCE)


def test_siglip_comes_by_name_into_an_empty_cache_and_then_works_offline(
    corpus, pictures, tmp_path, monkeypatch
):
    folder = build_siglip(tmp_path / "siglip", SIGLIP)
    references, predictions = corpus(images=8)
    predictions["3.png"] = LONG
    expected = one_by_one(folder, pictures, predictions, references)
    assert expected.any() and not (folder / "config.json").exists()

    def check():
        options = {"metrics": ["clipscore"], "images": pictures, "clip_checkpoint": SIGLIP}
        [result] = score(predictions, references, **options)
        found = np.column_stack([result.per_image("clipscore"), result.per_image("refclipscore")])
        np.testing.assert_allclose(found, expected, **TOLERANCE)
        assert f"|clipscore:{SIGLIP}@{COMMIT[:10]}|" in result.signature

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with serve_model(folder) as server:
        files = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        check()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    check()


@pytest.mark.slow
def test_real_siglip_by_name_tells_colours_in_portuguese(hub, tmp_path):
    colours = {"red": "vermelho", "green": "verde", "blue": "azul"}
    for colour in colours:
        Image.new("RGB", (224, 224), colour).save(tmp_path / f"{colour}.png")
    right = {colour: f"Um fundo {word}." for colour, word in colours.items()}
    wrong = dict(zip(right, np.roll(list(right.values()), 1).tolist(), strict=True))
    options = {"images": tmp_path, "clip_checkpoint": hub(SIGLIP, "open_clip_config.json")}
    references = dict.fromkeys(colours, "Um fundo liso.")
    true, false = score([right, wrong], references, metrics=["clipscore"], **options)
    assert all(true.per_image("clipscore") > false.per_image("clipscore"))


def test_a_negative_cosine_scores_zero():
    vectors = {
        "like": [0.28, 0.96],
        "unlike": [-0.6, 0.8],
        "far": [0.8, -0.6],
        "reference": [0, 1.0],
    }
    vectors = {text: torch.tensor(vector) for text, vector in vectors.items()}
    example = Example(0, ["like", "unlike", "far"], ["reference"])
    found = clipscore._scores(example, torch.tensor([1.0, 0]), vectors)
    np.testing.assert_allclose(found, [[0.7, 2 * 0.7 * 0.96 / 1.66], [0, 0], [2, 0]], atol=1e-6)


def test_the_imitation_breaks_the_library_as_old_checkpoints_do(capivara):
    with pytest.raises(TypeError, match="proj"):
        open_clip.create_model_from_pretrained(f"local-dir:{capivara}")


def test_clip_without_weights_is_refused(corpus, capivara, pictures, tmp_path):
    bare = shutil.copytree(capivara, tmp_path / "bare", ignore=shutil.ignore_patterns("*.bin"))
    references, predictions = corpus()
    with pytest.raises(LegendaError, match="pretrained weights"):
        score(predictions, references, metrics=["clipscore"], images=pictures, clip_checkpoint=bare)


def test_a_missing_picture_is_named(capivara, pictures):
    with pytest.raises(LegendaError, match="no picture for cão"):
        score({"cão": "x"}, {"cão": "x"}, metrics=["clipscore"], images=pictures)


@pytest.fixture
def seen(monkeypatch):
    """How many texts and pictures each model has embedded."""
    seen = Counter()

    def count(owner, name, kind):
        original = getattr(owner, name)

        def counting(model, rows, *more, **options):
            assert not model.training
            seen[kind] += len(rows)
            return original(model, rows, *more, **options)

        monkeypatch.setattr(owner, name, counting)

    count(bertscore, "bert_encode", "bert")
    count(open_clip.CustomTextCLIP, "encode_text", "clip")
    count(open_clip.CustomTextCLIP, "encode_image", "images")
    return seen


@pytest.fixture
def options(bertimbau, capivara, pictures):
    models = {"bert_checkpoint": bertimbau, "bert_layer": 1, "clip_checkpoint": capivara}
    return {"images": pictures, "metrics": ["bertscore", "clipscore"], **models}


def test_each_text_and_image_is_embedded_once(corpus, options, seen):
    references, first, second = corpus(systems=2)
    second = second | {"0.png": "", "1.png": "Sempre igual.", "23.png": "Sempre igual."}
    results = score([first, second, first], references, human=True, **options | {"metrics": None})

    texts = set().union(first.values(), second.values(), *references.values()) - {""}
    assert seen == {"bert": len(texts), "clip": len(texts), "images": 24}
    assert len(results[1].scores) == 7
    assert not any(results[1].per_image(metric)[0] for metric in results[1].scores)


def test_the_human_row_equals_each_reference_against_the_others(corpus, options):
    references, predictions = corpus(images=3)
    references = {image: [*texts, texts[0]][:3] for image, texts in references.items()}
    _, human = score(predictions, references, human=True, **options)
    held_out = [
        score(
            {image: texts[i] for image, texts in references.items()},
            {image: texts[:i] + texts[i + 1 :] for image, texts in references.items()},
            **options,
        )[0]
        for i in range(3)
    ]
    for name in human.scores:
        expected = np.mean([each.per_image(name) for each in held_out], axis=0)
        np.testing.assert_allclose(human.per_image(name), expected, **TOLERANCE)


def test_a_second_scoring_embeds_only_what_is_new(corpus, options, seen, tmp_path):
    references, first = corpus(images=6)
    score(first, references, **options)
    seen.clear()
    options["images"] = shutil.copytree(options["images"], tmp_path / "edited")
    Image.new("RGB", (2, 1), "red").save(tmp_path / "edited/2.png")
    second = first | {"0.png": "Uma legenda nova."}
    [warm] = score(second, references, **options)
    assert seen == {"bert": 1, "clip": 1, "images": 1}

    shutil.rmtree(cache_folder("embeddings"))
    [cold] = score(second, references, **options)
    for name in cold.scores:
        np.testing.assert_allclose(warm.per_image(name), cold.per_image(name), **TOLERANCE)


@pytest.mark.parametrize("change", ["layer", "weights", "code", "cut", "flipped"])
def test_stale_or_damaged_embeddings_are_not_used(bertimbau, seen, tmp_path, monkeypatch, change):
    folder = shutil.copytree(bertimbau, tmp_path / "bert")
    options = {"metrics": ["bertscore"], "bert_checkpoint": folder, "bert_layer": 1}
    score({"a": "um homem"}, {"a": "uma mulher"}, **options)
    if change == "layer":
        options["bert_layer"] = 2
    elif change == "code":
        monkeypatch.setattr("legenda.metrics.scoring.code_digest", lambda module: "edited")
    else:
        stored = cache_folder("embeddings").glob("*.embedding")
        for file in [folder / "model.safetensors"] if change == "weights" else stored:
            data = file.read_bytes()
            edited = data[:-4] + bytes([data[-4] ^ 1]) + data[-3:]
            file.write_bytes(data[:-8] if change == "cut" else edited)
    for _ in range(2):  # the second time they are stored again
        score({"a": "um homem"}, {"a": "uma mulher"}, **options)
        assert seen == {"bert": 4}


def test_the_cache_drops_what_was_used_longest_ago(monkeypatch):
    cache = embedding.EmbeddingCache("model")
    for key in "abc":
        cache.put(key, torch.ones(250))
    files = list(cache_folder("embeddings").glob("*.embedding"))
    for file in files:
        os.utime(file, (0, 0))
    cache.get("b")
    monkeypatch.setattr(embedding, "CACHE_BYTES", files[0].stat().st_size)
    cache.prune()
    assert [key for key in "abc" if cache.get(key) is not None] == ["b"]


def test_scoring_needs_no_cache(bertimbau, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LEGENDA_CACHE", str(tmp_path / "file"))
    [result] = score({"a": "um"}, {"a": "um"}, metrics=["bertscore"], bert_checkpoint=bertimbau)
    assert result.scores["bertscore"] == pytest.approx(100)


@pytest.mark.parametrize("pinned", [False, True])
def test_the_papers_models_come_from_the_hub_at_their_commits(
    corpus, bertimbau, capivara, pictures, tmp_path, monkeypatch, pinned
):
    cached = {"neuralmind--bert-base-portuguese-cased": bertimbau, "hiaac-nlp--CAPIVARA": capivara}
    for commit, (name, folder) in zip(["a" * 40, "b" * 40], cached.items(), strict=True):
        shutil.copytree(folder, tmp_path / f"models--{name}" / "snapshots" / commit)
        (tmp_path / f"models--{name}" / "refs").mkdir()
        (tmp_path / f"models--{name}" / "refs" / "main").write_text("c" * 40 if pinned else commit)
    # CAPIVARA may have no tokenizer but the one that its config names.
    for file in tmp_path.glob("models--hiaac*/snapshots/*/tokenizer*"):
        file.unlink()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    references, predictions = corpus()
    at_commits = {
        "bert_checkpoint": f"neuralmind/bert-base-portuguese-cased@{'a' * 40}",
        "clip_checkpoint": f"hiaac-nlp/CAPIVARA@{'b' * 40}",
    }
    [result] = score(predictions, references, images=pictures, **(at_commits if pinned else {}))
    assert (
        "|bertscore:neuralmind/bert-base-portuguese-cased@aaaaaaaaaa|layer:12"
        "|clipscore:hiaac-nlp/CAPIVARA@bbbbbbbbbb|w:2.5|"
    ) in result.signature
    options = {"bert_checkpoint": bertimbau, "clip_checkpoint": f"local-dir:{capivara}"}
    assert result.scores == score(predictions, references, images=pictures, **options)[0].scores


def test_check_runs_each_listed_scorer_on_one_pair(bertimbau, capivara, seen, tmp_path):
    def check(metrics, layer=12, clip=tmp_path, skip=lambda checkpoint: False):
        scoring = Scoring(
            metrics=metrics,
            protocols=["default"],
            resamples=100,
            bertscore={"checkpoint": str(bertimbau), "layer": layer},
            clipscore={"checkpoint": str(clip)},
        )
        check_scorers(scoring, skip)

    check(["bleu4", "bertscore"])
    check(["clipscore"], skip=lambda checkpoint: checkpoint == str(tmp_path))
    assert seen == {"bert": 2}
    check(["clipscore"], clip=capivara)
    assert seen == {"bert": 2, "clip": 2, "images": 1}

    with pytest.raises(LegendaError, match=r"has no open_clip_config\.json"):
        check(["clipscore"])
    with pytest.raises(LegendaError, match=r"layer is 13, .* has layers 1 to 12"):
        check(["bertscore"], layer=13)
    damaged = shutil.copytree(capivara, tmp_path / "damaged")
    os.truncate(damaged / "open_clip_pytorch_model.bin", 1000)
    with pytest.raises(LegendaError, match=r"can't load .*damaged"):
        check(["clipscore"], clip=damaged)

import json
from statistics import fmean
from unicodedata import normalize

import numpy as np
import pytest

from legenda.core.errors import LegendaError
from legenda.metrics.api import score
from legenda.metrics.inputs import read_test_captions
from legenda.metrics.lexical import Validation, fit_frequencies

NO_CIDER = ["bleu4", "rouge_l", "meteor"]


def test_case_unicode_form_and_spacing_change_no_score(corpus):
    references, predictions = corpus()

    def disguised(text):
        return normalize("NFD", text.upper()).replace("-", " - ").replace(", ", " ,")

    [plain] = score(predictions, references)
    [changed] = score(
        {image: disguised(text) for image, text in predictions.items()},
        {image: [disguised(texts[0]), *texts[1:]] for image, texts in references.items()},
    )
    assert changed.scores == plain.scores


def test_accents_count():
    [result] = score({"a": "avó"}, {"a": ["avô"]}, metrics=["rouge_l"])
    assert result.scores == {"rouge_l": 0}


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_empty_predictions_score_zero_and_are_counted(corpus, protocol):
    references, predictions = corpus()
    emptied = predictions | {"0.png": "", "1.png": " . ", "2.png": None}
    full, result = score([predictions, emptied], references, protocol=protocol)
    assert (full.empty, result.empty) == (0, 3)
    for metric, value in result.scores.items():
        assert not result.per_image(metric)[:3].any()
        assert value < full.scores[metric]


def test_a_system_of_only_empty_predictions_scores_zero(corpus):
    references, _ = corpus()
    [result] = score(dict.fromkeys(references, ""), references)
    assert set(result.intervals.values()) == {(0, 0)}


@pytest.mark.parametrize("odd", ["um\r\ncão\u2028corre", "um cão 🐕 ||| corre", "um cão " * 5000])
def test_an_odd_caption_shifts_no_other(corpus, odd):
    references, predictions = corpus()
    plain, result = score([predictions, predictions | {"0.png": odd}], references)
    for metric in result.scores:
        np.testing.assert_array_equal(result.per_image(metric)[1:], plain.per_image(metric)[1:])


def test_ids_match_in_any_order_with_or_without_an_extension(corpus):
    references, predictions = corpus()
    numbered = {int(image.split(".")[0]): text for image, text in reversed(predictions.items())}
    plain, result = score([predictions, numbered], references)
    assert result.scores == plain.scores


def test_images_that_differ_only_in_their_extension_stay_apart():
    captions = {"a.jpg": "um cão", "a.png": "dois gatos"}
    assert score(captions, captions, metrics=["rouge_l"])[0].scores == {"rouge_l": 100}


def test_coco_results_match_coco_annotations_by_number(tmp_path):
    coco = {
        "images": [{"id": 7, "file_name": "9.jpg"}, {"id": 9, "file_name": "gato.jpg"}],
        "annotations": [{"image_id": 7, "caption": "um cão"}, {"image_id": 9, "caption": "gato"}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    [result] = score({7: "um cão", 9: "gato"}, tmp_path / "coco.json", metrics=["rouge_l"])
    assert result.scores == {"rouge_l": 100}


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ({"a": "x"}, {}, r"no prediction for 1 image\(s\): b\. .*--subset"),
        ({"a": "x", "b": "x", "c": "x"}, {}, "not among the references: c"),
        ({"a": "x", "c": "x"}, {"subset": True}, "not among the references: c"),
        ({"a": "x", "a.jpg": "y", "b": "x"}, {}, "more than one prediction for a"),
        ([{"a": "x"}, {"b": "x"}], {"subset": True}, "system1 .* b. All systems need the same"),
        ({"a": "x", "b": "x"}, {"human": True}, "two references an image, and b has one"),
        ({"a": "x", "b": "x"}, {"metrics": ["bleu"]}, "cider_d, bleu4.*not 'bleu'"),
        ({"a": "x", "b": "x"}, {"metrics": []}, "metrics"),
        ({"a": "x", "b": "x"}, {"protocol": "coco"}, "'default' or 'paper'"),
        ({"a": "x", "b": "x"}, {"metrics": ["clipscore"]}, "--images"),
        ({"a": "x", "b": "x"}, {"metrics": None}, "takes 20 images or more, not 2"),
    ],
)
def test_faults_are_named(predictions, options, message):
    with pytest.raises(LegendaError, match=message):
        score(predictions, {"a": ["x", "y"], "b": ["x", ""]}, **{"metrics": NO_CIDER} | options)


def test_an_image_without_a_usable_reference_is_named():
    with pytest.raises(LegendaError, match="references of a are empty"):
        score({"a": "x"}, {"a": ["", "..."]}, metrics=NO_CIDER)


def test_garbled_references_are_refused_and_garbled_predictions_named(capsys):
    sound, garbled = {"a": "Um cão"}, {"a": "Um cÃ£o"}
    with pytest.raises(LegendaError, match=r"references have garbled accents.*at image a"):
        score(sound, garbled, metrics=["rouge_l"])
    score(sound, sound | {"b": garbled["a"]}, metrics=["rouge_l"], subset=True)
    assert not capsys.readouterr().err
    score(garbled, sound, metrics=["rouge_l"])
    assert "system1 is scored as it is, but has garbled accents" in capsys.readouterr().err


def test_garbled_predictions_are_named_in_the_pipeline_too(tmp_path, capsys):
    (tmp_path / "p.json").write_text(json.dumps({"a": "Um cÃ£o"}))
    read_test_captions(tmp_path / "p.json", ["a"])
    assert "p.json is scored as it is, but has garbled accents" in capsys.readouterr().err


def test_a_subset_scores_as_if_the_rest_were_absent(corpus):
    references, predictions = corpus(images=30)
    some = dict(list(predictions.items())[5:])
    [result] = score(some, references, subset=True)
    assert result.scores == score(some, {image: references[image] for image in some})[0].scores
    assert "|images:25|" in result.signature


def test_one_image_scores_as_in_its_corpus_with_that_corpus_frequencies(corpus):
    references, predictions = corpus()
    [whole] = score(predictions, references)
    one = {"0.png": predictions["0.png"]}
    [alone] = score(one, references, subset=True, frequencies=references)
    assert alone.scores["cider_d"] == whole.per_image("cider_d")[0] > 0
    assert "|df:given(24)|" in alone.signature


def test_the_human_row_is_each_reference_against_the_others(corpus):
    references, predictions = corpus()
    frequencies = fit_frequencies(references.values())

    def mean_of_image(captions, metric):
        others = [captions[:slot] + captions[slot + 1 :] for slot in range(len(captions))]
        return Validation(others, frequencies).scores(captions)[metric]

    system, human = score(predictions, references, human=True)
    for metric in ("cider_d", "rouge_l"):
        expected = fmean(mean_of_image(captions, metric) for captions in references.values())
        assert human.scores[metric] == pytest.approx(expected)
    assert "|refs:2-5|" in system.signature
    assert "|refs:1-4(one-held-out)|" in human.signature
    assert system.scores == score(predictions, references)[0].scores


def test_health_by_hand():
    predictions = {"a": "Um cão corre.", "b": "um cão corre", "c": "Um gato em cima de", "d": ""}
    references = dict.fromkeys(predictions, "Um cão corre em cima de um muro.")
    [result] = score(predictions, references, metrics=NO_CIDER, training={"z": ["UM CÃO CORRE!"]})
    assert result.health == {
        "repeated_share": 0,
        "mean_length": 11 / 4,
        "distinct_words": 7,
        "unseen_words": 1,
        "distinct_share": 2 / 4,
        "copied_share": 2 / 4,
        "dangling_share": 1 / 4,
    }
    assert score(predictions, references, metrics=NO_CIDER)[0].health["copied_share"] is None

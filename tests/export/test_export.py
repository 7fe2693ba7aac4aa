import shutil

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic
from tiny_models import CAPTIONS, picture
from typer.testing import CliRunner

from legenda.api import caption, export
from legenda.captioner.model import Captioner
from legenda.cli import application
from legenda.core.errors import LegendaError
from legenda.core.files import write_json
from legenda.core.records import RunRecord
from legenda.data.images import pack_images
from legenda.export import write
from legenda.export.quantise import round_weights
from legenda.export.runtime import ExportedCaptioner
from legenda.pipeline import paths


@pytest.fixture(scope="module")
def outliers(checkpoint, tmp_path_factory):
    """The same function as the tiny ViT's, through a few huge channels as real encoders have."""
    source = checkpoint("vit", "bert")
    captioner = Captioner.load(source)
    for block in (each for each in captioner.model.encoder.modules() if hasattr(each, "mlp")):
        block.mlp.fc1.weight.data *= 10
        block.mlp.fc2.weight.data *= 3
        for weight in block.layernorm_after.parameters():
            weight.data[:2] *= 500
        block.mlp.fc1.weight.data[:, :2] /= 500
    folder = shutil.copytree(source, tmp_path_factory.mktemp("outliers") / "model")
    captioner.save(folder)
    return folder


def test_int8_is_smaller_and_survives_huge_channels(outliers, exported, photos, tmp_path):
    drift = export(outliers, tmp_path / "out", int8=True, photos=photos)
    assert 0.995 < drift.cosine < 1
    nodes = onnx.load(tmp_path / "out/encoder.onnx").graph.node
    assert sum(node.op_type == "MatMulIntegerToFloat" for node in nodes) == 2 * 6
    small, large = (each / "encoder.onnx" for each in (tmp_path / "out", exported("vit", "bert")))
    assert small.stat().st_size < large.stat().st_size
    assert len(caption(tmp_path / "out", photos)) == 12


def test_swin_is_quantised_too(checkpoint, photos, tmp_path):
    drift = export(checkpoint("swin", "gpt2"), tmp_path / "out", int8=True, photos=photos)
    assert 0.995 < drift.cosine < 1


def test_the_usual_quantisation_is_refused(outliers, photos, tmp_path, monkeypatch):
    def per_tensor(model, pictures):
        quantize_dynamic(model, tmp_path / "plain.onnx", op_types_to_quantize=["MatMul"])
        return onnx.load(tmp_path / "plain.onnx")

    monkeypatch.setattr(write, "quantise", per_tensor)
    with pytest.raises(LegendaError, match="encoder has drifted"):
        export(outliers, tmp_path / "out", int8=True, photos=photos)
    assert [file.name for file in tmp_path.iterdir()] == ["plain.onnx"]


def test_a_damaged_decoder_is_refused_and_the_earlier_export_stays(
    checkpoint, exported, tmp_path, monkeypatch
):
    def damaged(*arguments, whole=write.step_graph):
        graph = whole(*arguments)
        weight = max(graph.graph.initializer, key=lambda each: len(each.raw_data))
        weight.raw_data = np.frombuffer(weight.raw_data, np.float32)[::-1].tobytes()
        return graph

    out = shutil.copytree(exported("swin", "gpt2"), tmp_path / "out")
    monkeypatch.setattr(write, "step_graph", damaged)
    before = {file: file.read_bytes() for file in out.iterdir()}
    with pytest.raises(LegendaError, match="decoder has drifted"):
        export(checkpoint("vit", "bert"), out)
    assert {file: file.read_bytes() for file in out.iterdir()} == before


def test_no_pair_of_weights_can_overflow_16_bits():
    weight = np.random.default_rng(0).normal(size=(301, 200)).astype(np.float32)
    integers, scale = round_weights(weight)
    assert 255 * np.abs(integers[:-1:2].astype(int) + integers[1::2]).max() < 2**15
    assert (np.abs(integers * scale - weight) <= 0.501 * scale).all()


def test_the_command_replaces_an_earlier_export(checkpoint, exported, photos, tmp_path):
    out, model = (
        shutil.copytree(exported("swin", "gpt2"), tmp_path / "out"),
        checkpoint("vit", "bert"),
    )
    result = CliRunner().invoke(application(), ["export", f"--model={model}", f"--out={out}"])
    assert "4 captions are the same" in result.output
    assert caption(out, photos) == caption(model, photos)


@pytest.mark.parametrize("name", ["notes.txt", "search.json"])
def test_a_users_file_in_an_export_is_not_overwritten(name, checkpoint, exported, tmp_path):
    out = shutil.copytree(exported("vit", "bert"), tmp_path / "out")
    (out / name).write_text("mine")
    with pytest.raises(LegendaError, match=f"no export wrote: .*{name}"):
        export(checkpoint("vit", "bert"), out)
    assert (out / name).read_text() == "mine"


def test_other_folders_and_files_are_not_overwritten(checkpoint, photos):
    model = checkpoint("vit", "bert")
    for out in (model, photos, photos / "00.jpg"):
        with pytest.raises(LegendaError, match="no export wrote"):
            export(model, out)


def test_what_cannot_be_exported_is_named(checkpoint, exported, tmp_path):
    with pytest.raises(LegendaError, match="roberta decoder can't be exported"):
        export(checkpoint("vit", "roberta"), tmp_path / "out")
    with pytest.raises(LegendaError, match="not the checkpoint"):
        export(exported("vit", "bert"), tmp_path / "out")


@pytest.mark.parametrize(
    "sources", [{"trained_on": "native"}, {"trained_on": "native+translated", "style": "native"}]
)
def test_int8_calibrates_on_a_projects_pictures_only_for_its_own_model(
    sources, checkpoint, photos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model = shutil.copytree(checkpoint("vit", "bert"), tmp_path / "model")
    blank = dict.fromkeys(["id", "system", "lane", "label", "data_hash", "git_commit"], "")
    RunRecord(**blank, **sources, dataset="mine", params={}, started=0).save(model)
    pack_images(((file.name, file.read_bytes()) for file in photos.iterdir()), paths.IMAGES)
    write_json(paths.validated("native"), {"train": {file.name: [] for file in photos.iterdir()}})
    write_json(paths.source_pin("native"), {"dataset": "another"})
    with pytest.raises(LegendaError, match="needs 12 photos or more"):
        export(model, "out", int8=True)
    write_json(paths.source_pin("native"), {"dataset": "mine"})
    assert export(model, "out", int8=True).cosine > 0.995


@pytest.mark.parametrize("encoder", ["siglip", "swin"])
def test_an_export_finds_the_checkpoints_neighbours(checkpoint, encoder, tmp_path):
    export(source := checkpoint(encoder, "bert", with_bank=True), tmp_path / "out")
    captioner, exported = Captioner.load(source), ExportedCaptioner(tmp_path / "out")
    pixels = np.stack([captioner.pixels(picture(n)) for n in range(4)])
    expected, found = captioner.caption_pixels(pixels), exported.caption_pixels(pixels)
    stored = [captioner.vocabulary.decode(x) for x in captioner.vocabulary.encode(CAPTIONS, 60)]
    assert [each.text for each in found] == [each.text for each in expected]
    assert sum(each.text == own for each, own in zip(found, stored, strict=True)) >= 3
    assert [x.confidence for x in found] == pytest.approx(
        [x.confidence for x in expected], abs=1e-3
    )
    assert max(each.confidence for each in found) > 0.01
    shutil.copyfile(
        checkpoint("vit", "bert", with_bank=True) / "bank.npz", tmp_path / "out/bank.npz"
    )
    with pytest.raises(LegendaError, match=r"bank\.npz is missing or damaged"):
        ExportedCaptioner(tmp_path / "out")

"""A full-size training from random weights: does it learn, as the plain path does, and how fast?

It needs a GPU, but no network, DVC or MLflow. Run it in an empty folder:

    python benchmarks/rehearsal.py prepare DATASET   # images/, splits/, captions/*.token.gz
    python benchmarks/rehearsal.py train swin bert6 "{epochs: 3}" [--plain] [--steps 400]

`prepare` writes the files that levers.py reads too, and the checkpoints that `train` names.
"""

import argparse
import gzip
import resource
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import torch
import transformers as hf
import yaml
from architectures import DECODERS, ENCODERS
from captioner_jobs import RECIPE
from levers import IMAGES, read_sources, searched, show
from tokenizers import BertWordPieceTokenizer
from torch.nn.utils.rnn import pad_sequence

from legenda.captioner.decoding.consensus import save_frequencies
from legenda.captioner.model import Captioner
from legenda.captioner.settings import Recipe
from legenda.captioner.train.loop import Trainer, build
from legenda.core.allocator import reuse_freed_memory
from legenda.core.files import write_json
from legenda.core.loading import DTYPES
from legenda.data.images import ImageStore, pack_images
from legenda.metrics.lexical import fit_frequencies

SMALL = {"hidden_size": 256, "num_attention_heads": 4, "intermediate_size": 1024}


def prepare(dataset):
    splits = {path.stem: path.read_text().split() for path in dataset.glob("splits/*.txt")}
    ids = [image for each in splits.values() for image in each]
    pack_images(((i, (dataset / "images" / i).read_bytes()) for i in ids), IMAGES)
    texts = []
    for path in dataset.glob("captions/*.token.gz"):
        captions = defaultdict(list)
        for line in gzip.decompress(path.read_bytes()).decode().rstrip("\n").split("\n"):
            key, caption = line.split("\t", 1)
            captions[key.split("#")[0]].append(caption)
        parts = {name: {image: captions[image] for image in each} for name, each in splits.items()}
        write_json(Path(f"data/validated/{path.name.split('.')[0]}.json"), parts)
        texts += [caption for each in parts["train"].values() for caption in each]

    def save_encoder(name, config):
        for part in (hf.AutoModel.from_config(config), hf.ViTImageProcessor()):
            part.save_pretrained(name)

    def save_decoder(name, config):
        pieces = BertWordPieceTokenizer(lowercase=False)
        pieces.train_from_iterator(texts, config.vocab_size, min_frequency=1, show_progress=False)
        tokenizer = hf.BertTokenizer(pieces.get_vocab(), do_lower_case=False)
        for part in (hf.AutoModelForCausalLM.from_config(config), tokenizer):
            part.save_pretrained(name)

    torch.manual_seed(0)
    save_encoder("swin", ENCODERS["swin"])
    save_decoder("bert6", DECODERS["bert6"])
    save_encoder("vit", ENCODERS["vit"])
    save_decoder("gpt2", DECODERS["gpt2"])
    save_encoder("siglip", hf.SiglipConfig())  # with its text tower, for a caption bank
    hf.AutoTokenizer.from_pretrained("bert6").save_pretrained("siglip")
    torch.manual_seed(0)
    save_encoder("small-vit", hf.ViTConfig(patch_size=32, num_hidden_layers=2, **SMALL))
    save_decoder("small-bert", hf.BertConfig(vocab_size=8000, num_hidden_layers=3, **SMALL))


class PlainStep:
    """The stock model with padding, and torch's own mixed precision, clipping and AdamW."""

    def __init__(self, captioner, recipe):
        self.captioner, self.dtype = captioner, DTYPES[recipe.precision]
        weights = list(captioner.model.parameters())
        groups = [{"params": [w for w in weights if w.ndim > 1]}]
        groups.append({"params": [w for w in weights if w.ndim == 1], "weight_decay": 0})
        self.adamw = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
        self.scaler = torch.amp.GradScaler(enabled=self.dtype == torch.float16)

    def prepare(self, lengths, epochs):
        pass

    def backward(self, pixels, captions, fraction):
        model, device = self.captioner.model, self.captioner.device
        rows = [torch.tensor(ids) for each in captions for ids in each]
        owners = [image for image, each in enumerate(captions) for _ in each]
        ids = pad_sequence(rows, True, -100).to(device)
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            seen = model.encoder(self.captioner.encoder.normalise(pixels)).last_hidden_state
            inputs = {"decoder_input_ids": ids[:, :-1].clamp(min=0), "use_cache": False}
            logits = model(encoder_outputs=(seen[owners],), **inputs).logits
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())
        self.scaler.scale(loss).backward()
        return loss.detach()

    def update(self, rate):
        for group in self.adamw.param_groups:
            group["lr"] = rate
        self.scaler.unscale_(self.adamw)
        torch.nn.utils.clip_grad_norm_(self.captioner.model.parameters(), 1.0)
        self.scaler.step(self.adamw)
        self.scaler.update()
        self.adamw.zero_grad()


class Enough(Exception):
    pass


def follow(train_step, steps):
    """Print the mean loss of each 100 steps, for the first `steps`, and then raise if asked to."""
    backward, losses = train_step.backward, []

    def noting(*batch):
        losses.append(backward(*batch))
        if len(losses) % 100 == 0 and len(losses) <= 1000:
            show(step=len(losses), loss=torch.stack(losses[-100:]).mean().item())
        if len(losses) == steps:
            raise Enough
        return losses[-1]

    train_step.backward = noting


def train(options):
    reuse_freed_memory()
    began, last = time.perf_counter(), [0.0]

    def log(point):
        now, host = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        card = torch.cuda.max_memory_reserved()
        show(**point, seconds=now - last[0], host_gb=host / 1e6, gpu_gb=card / 1e9)
        last[0] = now

    recipe, sources = Recipe(**RECIPE.model_dump() | options.changes), read_sources(["native"])
    captioner = build(options.encoder, options.decoder, recipe, sources, 0)
    unmixed = recipe.model_copy(update={"precision": "fp32"}) if options.plain else recipe
    run = Trainer(captioner, ImageStore(IMAGES), sources, unmixed, 0)
    if options.plain:
        run.step = PlainStep(captioner, recipe)
    follow(run.step, options.steps)
    log({"ready": True})
    if options.plain:
        for epoch in range(1, recipe.epochs + 1):
            log(
                {
                    "epoch": epoch,
                    "train_loss": run.train_epoch(epoch),
                    **run.validate(run.sources[0]),
                }
            )
        return
    state = Path(f"{options.encoder}.pt")
    if not options.resume:
        state.unlink(missing_ok=True)
    run.select_best(run.fit(state, lambda _, epoch: log(dict(epoch))), "native")
    captioner.save(Path(folder := f"{options.encoder}-{options.decoder}"))
    save_frequencies(fit_frequencies(sources[0].train.values()), Path(folder))  # as the stage does
    log({"saved": folder})
    for precision in ("fp32", "fp16", "bf16"):
        run.captioner = Captioner.load(folder, precision)
        log({"precision": precision, **searched(run, run.sources[0], {})})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("prepare").add_argument("dataset", type=Path)
    training = commands.add_parser("train")
    training.add_argument("encoder", choices=["swin", "vit", "small-vit"])
    training.add_argument("decoder", choices=["bert6", "gpt2", "small-bert"])
    training.add_argument("changes", type=yaml.safe_load, help="to the paper's recipe, as YAML")
    training.add_argument("--plain", action="store_true")
    training.add_argument("--resume", action="store_true", help="go on from a stopped run")
    training.add_argument("--steps", type=int, help="stop after so many")
    options = parser.parse_args()
    with suppress(Enough):
        prepare(options.dataset) if options.command == "prepare" else train(options)


if __name__ == "__main__":
    main()

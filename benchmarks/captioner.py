"""Training and captioning speed beside stock `transformers`, on the GPU if there is one.

The models have the paper's architectures and random weights, so nothing is downloaded. Each
measurement runs in a process of its own, which makes its peak memory its own too.

    python benchmarks/captioner.py [--pairs swin-bert6,vit-gpt2] [--images 1000] [--steps 20]
"""

import argparse
import io
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import transformers as hf
from PIL import Image
from transformers.modeling_outputs import BaseModelOutput

from legenda.captioner.inputs import pixel_rows
from legenda.captioner.learner import Learner
from legenda.captioner.model import Captioner
from legenda.captioner.text import Vocabulary
from legenda.data.images import ImageStore, pack_images

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
HALF = "bf16" if GPU and torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
DTYPE = {"bf16": torch.bfloat16, "fp16": torch.float16}[HALF]
IMAGES, CAPTIONS, TOKENS, BEAMS, START, END = 16, 5, 25, 5, 1, 2

# DeiT-B is a ViT-B with other weights, so these six pairs stand for the paper's nine.
ENCODERS = {
    "swin": hf.SwinConfig(embed_dim=128, depths=[2, 2, 18, 2], num_heads=[4, 8, 16, 32]),
    "vit": hf.ViTConfig(),
}
JOINED = {"is_decoder": True, "add_cross_attention": True}
DECODERS = {
    "bert6": hf.BertConfig(vocab_size=29794, num_hidden_layers=6, **JOINED),
    "bert12": hf.BertConfig(vocab_size=29794, **JOINED),
    "gpt2": hf.GPT2Config(**JOINED),
}
COMPARED = ["swin-bert6", "vit-bert12", "vit-gpt2"]


def build(pair):
    torch.manual_seed(0)
    encoder, decoder = pair.split("-")
    model = hf.VisionEncoderDecoderModel(
        encoder=hf.AutoModel.from_config(ENCODERS[encoder]),
        decoder=hf.AutoModelForCausalLM.from_config(DECODERS[decoder]),
    )
    model.config.decoder_start_token_id, model.config.pad_token_id = START, 0
    marks = SimpleNamespace(cls_token="", sep_token="", cls_token_id=START, sep_token_id=END)
    vocabulary = Vocabulary(marks, range(model.decoder.config.vocab_size))
    return Captioner(model, hf.ViTImageProcessor(), vocabulary, TOKENS)


def photos():
    """JPEG files of Flickr30K's usual size and weight."""

    def jpeg(seed):
        noise = np.random.default_rng(seed).integers(0, 256, (94, 125, 3), dtype=np.uint8)
        Image.fromarray(noise).resize((500, 375)).save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()

    pack_images(((f"{seed}.jpg", jpeg(seed)) for seed in range(IMAGES)), Path("images"))
    return ImageStore(Path("images"))


def captions():
    """Token ids, as long as the native captions: 13.4 +- 5.4 words, with pieces and marks."""
    random = np.random.default_rng(0)
    lengths = random.normal(18, 6.5, (IMAGES, CAPTIONS)).clip(5, TOKENS).astype(int)
    return [[[*random.integers(3, 29794, n - 1).tolist(), END] for n in row] for row in lengths]


def labels(padding):
    rows = [ids + [padding] * (TOKENS - len(ids)) for each in captions() for ids in each]
    return torch.tensor(rows, device=DEVICE)


def median_seconds(work, repeats, warm_up):
    times = []
    for _ in range(warm_up + repeats):
        began = time.perf_counter()
        work()
        if GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[warm_up:])


def step_paper(captioner, options):
    """Each image decoded and encoded once for each caption, with padding."""
    model, store, targets = captioner.model.train(), photos(), labels(0)
    optimiser, scaler = torch.optim.AdamW(model.parameters()), torch.amp.GradScaler(enabled=GPU)
    ids = [image for image in store.ids for _ in range(CAPTIONS)]
    rows = len(ids) if GPU else 8  # a CPU is faster, and fits, with a few rows at a time

    def step():
        pictures = [store.open(image) for image in ids]
        pixels = captioner.encoder.processor(pictures, return_tensors="pt").pixel_values.to(DEVICE)
        for part, wanted in zip(pixels.split(rows), targets.split(rows), strict=True):
            with torch.autocast(DEVICE, torch.float16, enabled=GPU):
                loss = model(part, labels=wanted).loss
            scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()

    return median_seconds(step, options.steps, 3 * GPU)


def step_tuned(captioner, options):
    """Stock classes tuned by hand: one encoding an image, half precision, fused, compiled."""
    model, store, targets = captioner.model.train(), photos(), labels(-100)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    pixels = captioner.encoder.normalise(captioner.encoder.pixels([*map(store.open, store.ids)]))

    @torch.compile(mode="reduce-overhead")
    def loss():
        with torch.autocast(DEVICE, DTYPE):
            features = model.encoder(pixels).last_hidden_state.repeat_interleave(CAPTIONS, 0)
            return model(encoder_outputs=BaseModelOutput(features), labels=targets).loss

    def step():
        loss().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    return median_seconds(step, options.steps, 5)


def step_legenda(captioner, options):
    """The step of `dvc repro`, reading its pixels from disk."""
    recipe = SimpleNamespace(
        learning_rate=5e-5,
        warmup_steps=0,
        weight_decay=0.01,
        freeze_encoder=False,
        precision=HALF if GPU else "fp32",
    )
    store, batch, learner = photos(), captions(), Learner(captioner, recipe, 1000)
    rows = pixel_rows(captioner.encoder, store, store.ids)
    captioner.model.train()
    return median_seconds(lambda: learner.step(rows[store.ids], batch), options.steps, 3 * GPU)


def noise(count):
    return torch.randint(256, (count, 3, 224, 224), dtype=torch.uint8)


def caption_stock(captioner, options, count):
    """`generate()` at its best batch size. A random model never ends, so all write 25 tokens."""
    model = captioner.model.to(DTYPE if GPU else torch.float32)
    values = captioner.encoder.normalise(noise(count)).to(model.dtype)
    settings = captioner.goal.generation_settings()
    model.generate(values[:1], **settings | {"max_new_tokens": 2})

    def seconds(batch):
        def work():
            return [model.generate(part, **settings) for part in values.split(batch)]

        return median_seconds(work, 3 if GPU or count == 1 else 1, GPU)

    return min(map(seconds, {max(count // parts, 1) for parts in (1, 4)}))


def caption_legenda(captioner, options, count):
    pixels = noise(count)
    captioner.features(pixels[:1])

    def work():
        for part in pixels.split(captioner.batch_size):
            captioner.search(captioner.features(part))

    return median_seconds(work, 3 if GPU or count == 1 else 1, GPU)


def _measure(job, pair, *arguments):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        seconds = job(build(pair), *arguments)
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, (torch.cuda.max_memory_allocated() if GPU else host) / 2**30


def measure(job, pair, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, job, pair, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", default=",".join(f"{e}-{d}" for e in ENCODERS for d in DECODERS))
    parser.add_argument("--images", type=int, default=1000 if GPU else 32)
    parser.add_argument("--steps", type=int, default=20 if GPU else 1)
    options = parser.parse_args()

    many = options.images
    table = [
        ("training step", "the paper's recipe", step_paper, step_legenda, ()),
        ("training step", "tuned stock, pixels on the GPU", step_tuned, step_legenda, ()),
        (f"captioning {many:,} images", "generate()", caption_stock, caption_legenda, (many,)),
        ("captioning one image", "generate()", caption_stock, caption_legenda, (1,)),
    ]
    print(torch.cuda.get_device_name() if GPU else f"CPU, {torch.get_num_threads()} threads")
    print(
        "| Pair | Work | Baseline | Its time, peak memory | Legenda | Ratio |\n" + "|---" * 6 + "|"
    )
    for pair in options.pairs.split(","):
        for work, name, baseline, ours, more in table:
            if baseline is step_tuned and not GPU:
                continue
            seconds, memory = measure(ours, pair, options, *more)
            cells = [pair, work, "", "", f"{seconds:.3g} s, {memory:.1f} GB", ""]
            if pair in COMPARED:
                theirs, memory = measure(baseline, pair, options, *more)
                cells[2:4] = name, f"{theirs:.3g} s, {memory:.1f} GB"
                cells[5] = f"{theirs / seconds:.1f}x"
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

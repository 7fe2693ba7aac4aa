"""An exported captioner, on ONNX Runtime. Nothing that this file imports needs torch."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image
from tokenizers import Tokenizer

from legenda.captioner.decoding import bank
from legenda.captioner.decoding.confidence import Caption, by_likelihood
from legenda.captioner.decoding.consensus import Choice, Consensus, stratified_uniforms
from legenda.captioner.settings import Generation, Search
from legenda.core.errors import LegendaError
from legenda.export.folder import Config
from legenda.export.search import Hypothesis, PrefixTree, beam_search, sample, score
from legenda.export.sessions import cores, open_session

GRAPHS = ["encoder.onnx", "memory.onnx", "step.onnx"]
POOLING = "pooling.onnx"  # only beside a caption bank
TOKENIZER = "tokenizer.json"
MAX_WORKERS = 8  # each holds its own pictures' keys and values


class ExportedCaptioner:
    """Wherever a method takes `**options`, they change fields of `generation` for that call."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.config = config = Config.load(self.folder)
        pools = POOLING in config.files
        for name in [*GRAPHS, TOKENIZER, *[POOLING, bank.FILE] * pools]:
            file = self.folder / name
            if not config.has_written(file):  # a graph with damaged weights would still run
                raise LegendaError(f"{file} is missing or damaged. Copy it, or export, again")
        self._workers = min(cores(), MAX_WORKERS)
        self._encoder, self._memory, self._step = (
            open_session(self.folder / name, cores() // self._workers) for name in GRAPHS
        )
        self._tokenizer = Tokenizer.from_file(str(self.folder / TOKENIZER))
        self._pooling = open_session(self.folder / POOLING, 1) if pools else None
        self.consensus = Consensus(self._tokenizer.decode, str(folder))
        tokens = config.model_dump(include={"start", "end", "max_tokens"})
        self.generation = Generation(**tokens, **Search.load(str(folder)).options)

    def batch_size(self, **options: Any) -> int:
        """For each worker, enough prefixes at each step to repay reading the decoder's weights."""
        generation = self.generation.changed(**options)
        return self._workers * max(min(24, 240 // (generation.samples or generation.beams)), 1)

    def pixels(self, picture: Image) -> np.ndarray:
        return self.config.resizing.pixels(picture)

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """[images, patches, width]"""
        return np.concatenate([self._encoder.run(None, {"pixels": x[None]})[0] for x in pixels])

    def _tree(self, features: np.ndarray) -> PrefixTree:
        names = [output.name for output in self._memory.get_outputs()]
        each = [self._memory.run(names, {"features": image[None]}) for image in features]
        memory = map(np.concatenate, zip(*each, strict=True))
        return PrefixTree(self._step, dict(zip(names, memory, strict=True)))

    def _pooled(self, features: np.ndarray) -> np.ndarray:
        if not self._pooling:
            raise LegendaError(f"{self.folder} has no caption bank, so it has no neighbours")
        return np.concatenate([self._pooling.run(None, {"features": x[None]})[0] for x in features])

    def _by_likelihood(self, found: list[Hypothesis], features: np.ndarray) -> list[Choice]:
        tokens = list(map(_tokens, found))
        blind = score(self._tree(np.zeros_like(features[:1])), self.generation.start, tokens)
        seeing = ([log_prob for _, log_prob in each] for each in found)
        return list(map(Choice, tokens, map(by_likelihood, seeing, blind)))

    def _choose(self, features: np.ndarray, generation: Generation) -> list[Choice]:
        tree = self._tree(features)
        if not generation.samples:
            return self._by_likelihood(beam_search(tree, generation), features)
        uniforms = stratified_uniforms(generation.samples, generation.max_tokens)
        drawn = sample(tree, generation, uniforms)
        tokens = [list(map(_tokens, samples)) for samples in drawn]
        if generation.neighbours:
            return self.consensus.choose_all(tokens, generation, self._pooled(features))
        chosen = self.consensus.choose_all(tokens, generation, None)
        found = [drawn[n][tokens[n].index(each.tokens)] for n, each in enumerate(chosen)]
        return self._by_likelihood(found, features)

    def caption_features(self, features: np.ndarray, **options: Any) -> list[Caption]:
        chosen = self._choose(features, self.generation.changed(**options))
        return [Caption(self._tokenizer.decode(ids).strip(), sure) for ids, sure in chosen]

    def caption_pixels(self, pixels: np.ndarray, **options: Any) -> list[Caption]:
        """Cores that take pictures of their own are faster than cores that share each operator."""

        def caption(part: np.ndarray) -> list[Caption]:
            return self.caption_features(self.features(part), **options)

        parts = np.array_split(pixels, min(self._workers, len(pixels)))
        with ThreadPoolExecutor(len(parts)) as pool:
            return list(chain.from_iterable(pool.map(caption, parts)))


def _tokens(caption: Hypothesis) -> list[int]:
    return [token for token, _ in caption]

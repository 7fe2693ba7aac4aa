"""What each word says about a picture's vector, learned from the training pictures.

A few thousand pictures teach only the common words. A text tower that shares the encoder's space,
as SigLIP's does, tells how the rare ones relate to those.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize
from tqdm import tqdm
from transformers import AutoConfig, AutoModel, AutoTokenizer

from legenda.captioner.decoding.bank import Lexicon, WordMap
from legenda.core.batching import batched
from legenda.core.checkpoints import version_of
from legenda.core.code import code_digest
from legenda.core.loading import DTYPES, best_device, load_part, load_pretrained, quietly
from legenda.metrics.embedding import EmbeddingCache
from legenda.metrics.tokens import Tokens

Entry = Sequence[Tokens]  # the captions of one picture

MOST_WORDS = 5000
RIDGE = 0.3
OWN_VARIANCE = 0.5  # of a word's vector, beside what the text tower says of it


def lexicon_of(entries: Sequence[Entry]) -> Lexicon:
    counts = Counter(w for entry in entries for w in dict.fromkeys(w for x in entry for w in x))
    common = dict(counts.most_common(MOST_WORDS))
    idf = np.log((len(entries) + 1) / np.fromiter(common.values(), np.float32))
    return Lexicon(list(common), idf)


@torch.no_grad()
@quietly()
def tower_embeddings(checkpoint: str, words: Sequence[str], precision: str) -> Tensor | None:
    """[words, width], centred. None unless the encoder's checkpoint is a whole SigLIP."""
    if load_part(AutoConfig, checkpoint).model_type != "siglip":
        return None
    cache = EmbeddingCache([version_of("encoder", checkpoint), code_digest(__name__), precision])
    found = {word: stored for word in words if (stored := cache.get(word)) is not None}
    if missing := [word for word in words if word not in found]:
        tower = load_pretrained(AutoModel, checkpoint).text_model
        tower.to(device := best_device(), DTYPES[precision])
        # It was trained on padded text, and reads its answer from the last padding token.
        length = tower.config.max_position_embeddings
        how = {"padding": "max_length", "max_length": length, "truncation": True}
        ids = load_part(AutoTokenizer, checkpoint)(missing, **how, return_tensors="pt").input_ids
        batches = zip(batched(missing, 16), ids.split(16), strict=True)
        for batch, rows in tqdm(list(batches), "words", leave=False, delay=2, mininterval=1):
            embedded = tower(input_ids=rows.to(device)).pooler_output.float().cpu()
            for word, embedding in zip(batch, embedded, strict=True):
                found[word] = embedding.clone()
                cache.put(word, found[word])
        cache.prune()
    table = normalize(torch.stack([found[word] for word in words]))
    return table - table.mean(0)


class WordRegression:
    """Ridge regression from the training pictures' words to any vectors of those pictures.

    `tower` has an embedding for each word. Words that are alike there get like vectors.
    """

    def __init__(self, lexicon: Lexicon, entries: Sequence[Entry], tower: Tensor | None) -> None:
        self.lexicon, self.tower, self._bags = lexicon, tower, list(map(lexicon.bag, entries))
        count, size = len(entries), len(lexicon.words)
        gram, total = torch.zeros(size, size), torch.zeros(size)
        for bags in self._matrices():
            gram.addmm_(bags.T, bags)
            total += bags.sum(0)
        self._mean = total / count
        gram.addr_(total, self._mean, alpha=-1)

        # The prior's covariance is OWN_VARIANCE times the identity, plus `_shared` times itself.
        self._shared = torch.zeros(size, 0)
        if tower is not None:
            self._shared = tower / ((gram @ tower * tower).sum() / count).clamp(min=1e-8).sqrt()
        system = self._times_prior(gram).T
        system.diagonal().add_(RIDGE)
        self._factors = torch.linalg.lu_factor(system)

    def _matrices(self) -> Iterator[Tensor]:
        """The bags as [pictures, words], a part at a time."""
        for part in batched(self._bags, 1024):
            matrix = np.zeros((len(part), len(self.lexicon.words)), np.float32)
            for row, (places, weights) in zip(matrix, part, strict=True):
                row[places] = weights
            yield torch.from_numpy(matrix)

    def _times_prior(self, matrix: Tensor) -> Tensor:
        return OWN_VARIANCE * matrix + self._shared @ (self._shared.T @ matrix)

    def fit(self, targets: Tensor) -> Tensor:
        """[words, width], from the pictures' centred vectors."""
        parts = zip(self._matrices(), targets.split(1024), strict=True)
        moments = sum(bags.T @ part for bags, part in parts)
        return self._times_prior(torch.linalg.lu_solve(*self._factors, moments))

    def predict(self, vectors: Tensor) -> Tensor:
        """[pictures, width]: what these word vectors make of the training pictures."""
        return torch.cat([(bags - self._mean) @ vectors for bags in self._matrices()])

    def word_map(self, vectors: Tensor) -> WordMap:
        return WordMap(self.lexicon, vectors.numpy(), (-self._mean @ vectors).numpy())

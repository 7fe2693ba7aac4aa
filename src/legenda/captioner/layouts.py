"""Which tokens see which: the two arrangements that the decoder's arithmetic runs on.

Hidden states are always [tokens, width], with no padding. A layout arranges them for attention
alone. In both, the captions of an image share one copy of its keys and values.
"""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attend

Captions = Sequence[Sequence[Sequence[int]]]  # image -> caption -> token ids, with the end token
Memory = list[tuple[Tensor, Tensor]]  # layer -> keys, values: [images, heads, patches, head width]


def split_heads(rows: Tensor, heads: int) -> Tensor:
    """[rows, length, width] -> [rows, heads, length, head width]"""
    return rows.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(rows: Tensor) -> Tensor:
    """[rows, heads, length, head width] -> [rows * length, width]"""
    return rows.transpose(1, 2).flatten(2).flatten(0, 1)


class Grouping:
    """Moves packed tokens into padded rows, and back."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.shape = len(lengths), max(lengths)
        filled = torch.arange(self.shape[1]) < torch.tensor(lengths)[:, None]
        self.slots = filled.flatten().nonzero()[:, 0].to(device)

    def pad(self, packed: Tensor) -> Tensor:
        rows = packed.new_zeros(self.shape[0] * self.shape[1], *packed.shape[1:])
        return rows.index_copy_(0, self.slots, packed).unflatten(0, self.shape)

    def pack(self, flat: Tensor) -> Tensor:
        return flat.index_select(0, self.slots)


class Packed:
    """Whole captions at once, as in training."""

    def __init__(self, captions: Captions, start: int, device: torch.device) -> None:
        flat = list(chain.from_iterable(captions))
        self.tokens = torch.tensor([t for ids in flat for t in (start, *ids[:-1])], device=device)
        self.targets = torch.tensor(list(chain.from_iterable(flat)), device=device)
        self.counts = torch.tensor([len(each) for each in captions], device=device)
        self.by_caption = Grouping([len(ids) for ids in flat], device)
        self.by_image = Grouping([sum(map(len, each)) for each in captions], device)
        self.positions = self.by_caption.slots % self.by_caption.shape[1]
        self.memory: Memory = []

    def attend_text(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, p: float
    ) -> Tensor:
        heads = self.memory[layer][0].shape[1]
        q, k, v = (split_heads(self.by_caption.pad(x), heads) for x in (query, key, value))
        # Padding comes last in each row, so the causal mask hides it too.
        return self.by_caption.pack(join_heads(attend(q, k, v, dropout_p=p, is_causal=True)))

    def attend_image(self, layer: int, query: Tensor, p: float) -> Tensor:
        keys, values = self.memory[layer]
        self.last_query = split_heads(self.by_image.pad(query), keys.shape[1])
        return self.by_image.pack(join_heads(attend(self.last_query, keys, values, dropout_p=p)))

    def last_cross_attention(self) -> Tensor:
        """[images, heads, tokens, patches] in the last block, after the decoder has run."""
        scores = self.last_query @ self.memory[-1][0].transpose(-1, -2)
        return (scores * self.last_query.shape[-1] ** -0.5).softmax(-1)


class Beams:
    """One new token for each beam, as in search.

    An image's beams append to one cache, and a mask shows each beam its own ancestors. So
    reordering the beams, which stock search does by copying the cache, moves only the mask.
    """

    tokens: Tensor
    positions: Tensor

    def __init__(self, memory: Memory, capacity: int) -> None:
        self.memory = memory
        like = memory[0][0]
        images, heads, _, width = like.shape
        self.cache = [
            (
                like.new_empty(images, heads, capacity, width),
                like.new_empty(images, heads, capacity, width),
            )
            for _ in memory
        ]
        self.sees = like.new_zeros(images, 1, 0, dtype=torch.bool)  # [images, beams, cache slots]
        self.position = 0

    def extend(self, parents: Tensor, tokens: Tensor) -> None:
        """Make [images, beams] new beams, each a parent beam and one more token."""
        images, beams = tokens.shape
        itself = torch.eye(beams, dtype=torch.bool, device=tokens.device).expand(images, -1, -1)
        self.sees = torch.cat([self.sees.take_along_dim(parents[..., None], 1), itself], -1)
        self.tokens = tokens.flatten()
        self.positions = tokens.new_full((1,), self.position)
        self.position += 1

    def keep(self, live: Tensor) -> Tensor:
        """Drop finished images, and return the old places of the rest.

        The last live images move into the gaps, so the others' caches are not copied.
        """
        count = int(live.sum())
        gaps, movers = (~live[:count]).nonzero()[:, 0], live[count:].nonzero()[:, 0] + count

        def close(rows: Tensor) -> Tensor:
            rows[gaps] = rows[movers]
            return rows[:count]

        self.memory = [(close(keys), close(values)) for keys, values in self.memory]
        self.cache = [(close(keys), close(values)) for keys, values in self.cache]
        self.sees = close(self.sees)
        return close(torch.arange(len(live), device=live.device))

    def attend_text(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, p: float
    ) -> Tensor:
        _, beams, slots = self.sees.shape
        keys, values = (each[:, :, :slots] for each in self.cache[layer])
        keys[:, :, -beams:], values[:, :, -beams:] = self._rows(key), self._rows(value)
        return join_heads(attend(self._rows(query), keys, values, attn_mask=self.sees[:, None]))

    def attend_image(self, layer: int, query: Tensor, p: float) -> Tensor:
        return join_heads(attend(self._rows(query), *self.memory[layer]))

    def _rows(self, packed: Tensor) -> Tensor:
        return split_heads(packed.unflatten(0, self.sees.shape[:2]), self.memory[0][0].shape[1])


Layout = Packed | Beams

"""Which tokens see which: the arrangements that the decoder's arithmetic runs on.

Hidden states are always [tokens, width], with no padding. A layout arranges them for attention
alone. In each, the captions of an image share one copy of its keys and values.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import dropout, embedding, embedding_bag
from torch.nn.functional import scaled_dot_product_attention as attend

from legenda.captioner.fast.compiling import suits_kernels

Captions = Sequence[Sequence[Sequence[int]]]  # image -> caption -> ids, from start token to end


class KeyValues(NamedTuple):
    """What one block attends to: the image's keys and values, and in search the text's."""

    keys: Tensor  # [images, heads, patches, head width]
    values: Tensor
    cache: Tensor | None = None  # in search: the text's, as the layout arranges them


def round_up(count: float, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def split_heads(rows: Tensor, heads: int) -> Tensor:
    """[rows, length, width] -> [rows, heads, length, head width]"""
    return rows.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(rows: Tensor) -> Tensor:
    """[rows, heads, length, head width] -> [rows * length, width]"""
    return rows.transpose(1, 2).flatten(2).flatten(0, 1)


def rows_at(table: Tensor, chosen: Tensor) -> Tensor:
    """[images, rows, columns] -> [images, chosen rows, columns]"""
    return table.gather(1, chosen[..., None].expand(-1, -1, table.shape[2]))


def plain_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """[images, heads, beams, head width] -> [images * beams, width]"""
    return join_heads(attend(query, key, value, mask))


def _training_attention(
    query: Tensor, key: Tensor, value: Tensor, p: float, causal: bool = False
) -> Tensor:
    if not (query.is_cpu and query.dtype == torch.bfloat16):
        return join_heads(attend(query, key, value, dropout_p=p, is_causal=causal))
    # In bf16 the backward pass of a CPU's own kernel takes as long as the rest of the step.
    scores = query * query.shape[-1] ** -0.5 @ key.mT
    if causal:
        scores = scores + scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
    return join_heads(dropout(scores.softmax(-1), p) @ value)


def _zero_padded(values: Sequence[float] | np.ndarray, count: int, kind: type) -> Tensor:
    padded: np.ndarray = np.zeros(count, kind)  # np.pad takes ten times as long
    padded[: len(values)] = values
    return torch.from_numpy(padded)


def lengths_of(captions: Captions) -> list[list[int]]:
    """The tokens to predict in each caption: all but its start."""
    return [[len(ids) - 1 for ids in each] for each in captions]


class PaddedShape(NamedTuple):
    """The sizes that a batch is padded to. Compiled code and CUDA graphs need fixed shapes."""

    images: int
    captions: int
    tokens: int
    caption_tokens: int
    image_tokens: int

    @classmethod
    def exactly(cls, lengths: Sequence[Sequence[int]]) -> "PaddedShape":
        flat, totals = list(chain.from_iterable(lengths)), list(map(sum, lengths))
        return cls(len(lengths), len(flat), sum(flat), max(flat), max(totals))

    @classmethod
    def for_batches(cls, lengths: Sequence[Sequence[int]], images: int) -> "PaddedShape":
        """Enough for some 99% of the random batches of these images, and for any one image."""
        whole, totals = cls.exactly(lengths), np.array(list(map(sum, lengths)))
        captions = images * max(map(len, lengths))
        typical = images * totals.mean() + 2.4 * totals.std() * images**0.5
        most = min(captions * whole.caption_tokens, images * whole.image_tokens)
        tokens = min(round_up(max(typical, whole.image_tokens), 32), most)
        return cls(images, captions, tokens, whole.caption_tokens, whole.image_tokens)


class Grouping(NamedTuple):
    """Moves packed tokens into padded rows, and back."""

    slots: Tensor
    rows: int
    length: int

    @classmethod
    def of(cls, lengths: Sequence[int], rows: int, length: int, tokens: int) -> "Grouping":
        """Tokens added to reach a fixed shape go in the padding, where no real token sees them."""
        padding = np.arange(length) >= _zero_padded(lengths, rows, np.int64).numpy()[:, None]
        return cls(torch.from_numpy(padding.argsort(None, kind="stable")[:tokens]), rows, length)

    def pad(self, packed: Tensor) -> Tensor:
        flat = packed.new_zeros(self.rows * self.length, *packed.shape[1:])
        return flat.index_copy_(0, self.slots, packed).unflatten(0, (self.rows, self.length))

    def pack(self, flat: Tensor) -> Tensor:
        return flat.index_select(0, self.slots)


class Packed(NamedTuple):
    """Whole captions at once, as in training."""

    tokens: Tensor
    positions: Tensor
    targets: Tensor
    weights: Tensor  # of each token in the loss
    owners: Tensor  # each caption's image
    by_caption: Grouping
    by_image: Grouping

    @classmethod
    def of(
        cls, captions: Captions, weight: float | None = None, shape: PaddedShape | None = None
    ) -> "Packed":
        """`weight` is each token's in the loss. Without it, the loss is their mean."""
        lengths, flat = lengths_of(captions), list(chain.from_iterable(captions))
        sizes, shape = list(chain.from_iterable(lengths)), shape or PaddedShape.exactly(lengths)

        by_caption = Grouping.of(sizes, shape.captions, shape.caption_tokens, shape.tokens)
        each_token = np.full(sum(sizes), 1 / sum(sizes) if weight is None else weight)
        owners = [image for image, each in enumerate(captions) for _ in each]
        return cls(
            _zero_padded([token for ids in flat for token in ids[:-1]], shape.tokens, np.int64),
            by_caption.slots % shape.caption_tokens,
            _zero_padded([token for ids in flat for token in ids[1:]], shape.tokens, np.int64),
            _zero_padded(each_token, shape.tokens, np.float32),
            _zero_padded(owners, shape.captions, np.int64),
            by_caption,
            Grouping.of(list(map(sum, lengths)), shape.images, shape.image_tokens, shape.tokens),
        )

    def attend_text(self, memory: KeyValues, qkv: Tensor, p: float) -> Tensor:
        heads = memory.keys.shape[1]
        q, k, v = (split_heads(x, heads) for x in self.by_caption.pad(qkv).chunk(3, -1))
        # Padding comes last in each row, so the causal mask hides it too.
        return self.by_caption.pack(_training_attention(q, k, v, p, causal=True))

    def attend_image(self, memory: KeyValues, query: Tensor, p: float) -> Tensor:
        rows = split_heads(self.by_image.pad(query), memory.keys.shape[1])
        return self.by_image.pack(_training_attention(rows, memory.keys, memory.values, p))


class AttentionProbe(Packed):
    """One caption of one image. It keeps the weights of the last block's cross-attention."""

    attention: Tensor  # [heads, tokens, patches]

    def attend_image(self, memory: KeyValues, query: Tensor, p: float) -> Tensor:
        rows, keys = split_heads(query[None], memory.keys.shape[1])[0].float(), memory.keys[0]
        self.attention = (rows @ keys.float().mT * rows.shape[-1] ** -0.5).softmax(-1)
        return super().attend_image(memory, query, p)


class Beams:
    """One new token for each beam, as in search.

    An image's beams append to one cache, and a mask shows each beam its own ancestors. So
    reordering the beams, which stock search does by copying the cache, moves only the mask.
    """

    tokens: Tensor
    positions: Tensor

    def __init__(self, memory: Sequence[KeyValues], width: int, steps: int) -> None:
        like = memory[0].keys
        images, heads, _, head = like.shape
        capacity = round_up(width * steps, 16)  # the GPU's kernel wants a mask's rows aligned
        self._attend = plain_attention
        if suits_kernels(like, head):
            from legenda.captioner.fast.search_kernel import beam_attention

            self._attend = beam_attention
        elif like.is_cpu:
            memory = [
                KeyValues(keys.contiguous(), values.contiguous()) for keys, values, _ in memory
            ]
        shape = images, 2, heads, capacity, head  # keys and values
        self.memory = [each._replace(cache=like.new_empty(shape)) for each in memory]
        self.mask = like.new_full((images, 1, capacity), -torch.inf)  # added to the scores
        self.slots = 0
        self._positions = iter(torch.arange(steps, device=like.device)[:, None])

    def extend(self, parents: Tensor, tokens: Tensor) -> None:
        """Make [images, beams] new beams, each a parent beam and one more token."""
        self.mask = rows_at(self.mask, parents)
        self.mask.diagonal(self.slots, 1, 2).zero_()  # each sees itself
        self.slots += tokens.shape[1]
        self.tokens, self.positions = tokens.flatten(), next(self._positions)

    def keep(self, live: Tensor) -> Tensor:
        """Drop finished images, and return the old places of the rest.

        The last live images move into the gaps, so the others' caches are not copied.
        """
        count = int(live.sum())
        gaps, movers = (~live[:count]).nonzero()[:, 0], live[count:].nonzero()[:, 0] + count

        def close(rows: Tensor) -> Tensor:
            return rows.index_copy_(0, gaps, rows.index_select(0, movers))[:count]

        self.memory = [KeyValues._make(close(x) for x in m if x is not None) for m in self.memory]
        self.mask = close(self.mask)
        return close(torch.arange(len(live), device=live.device))

    def attend_text(self, memory: KeyValues, qkv: Tensor, p: float) -> Tensor:
        assert memory.cache is not None
        (images, beams, _), cache = self.mask.shape, memory.cache[:, :, :, : self.slots]
        parts = qkv.view(images, beams, 3, memory.keys.shape[1], -1).permute(0, 2, 3, 1, 4)
        cache[:, :, :, -beams:] = parts[:, 1:]
        visible = self.mask[:, None, :, : self.slots]
        return self._attend(parts[:, 0], cache[:, 0], cache[:, 1], visible)

    def attend_image(self, memory: KeyValues, query: Tensor, p: float) -> Tensor:
        rows = split_heads(query.unflatten(0, self.mask.shape[:2]), memory.keys.shape[1])
        return self._attend(rows, memory.keys, memory.values, None)


class Prefixes:
    """One new token for each distinct prefix of the samples, image after image.

    Samples that agree so far are one row, and a finished one is none. So the shapes change at each
    step, which suits a CPU but not a CUDA graph.
    """

    tokens: Tensor
    positions: Tensor

    def __init__(self, memory: Sequence[KeyValues], width: int, steps: int) -> None:
        images, heads, _, head = (like := memory[0].keys).shape
        shape = 2, images * width * steps, heads, head  # keys and values, a slot for each token
        self.memory = [
            KeyValues(keys.contiguous(), values.contiguous(), like.new_empty(shape))
            for keys, values, _ in memory
        ]
        self.owners = torch.arange(images, device=like.device)  # each row's image
        self.paths = self.owners.new_empty(images, 0)  # the slots of each row's tokens
        self.slots = 0

    def extend(self, parents: Tensor, tokens: Tensor) -> None:
        """Make new rows, each a parent row and one more token. The parents must be in order."""
        new = torch.arange(self.slots, self.slots + len(tokens), device=tokens.device)
        self.tokens, self.positions = tokens, tokens.new_tensor([self.paths.shape[1]])
        self.owners, self.paths = (
            self.owners[parents],
            torch.cat([self.paths[parents], new[:, None]], 1),
        )
        self.slots += len(tokens)

    def attend_text(self, memory: KeyValues, qkv: Tensor, p: float) -> Tensor:
        assert memory.cache is not None
        (rows, length), (*_, heads, head) = self.paths.shape, memory.cache.shape
        parts = qkv.view(rows, 3, heads, head).transpose(0, 1)
        memory.cache[:, self.slots - rows : self.slots] = parts[1:]
        # A row has one query and a few keys: too little for a matrix product to pay.
        keys = embedding(self.paths, memory.cache[0].flatten(1)).view(rows, length, heads, head)
        scores = keys.mul_(parts[0, :, None]).sum(-1).mT * head**-0.5  # [rows, heads, length]
        places = self.paths[:, None] * heads + torch.arange(heads, device=qkv.device)[:, None]
        attended = embedding_bag(
            places.flatten(0, 1),
            memory.cache[1].flatten(0, 1),
            mode="sum",
            per_sample_weights=scores.softmax(-1).flatten(0, 1),
        )
        return attended.view(rows, -1)

    def attend_image(self, memory: KeyValues, query: Tensor, p: float) -> Tensor:
        each_image = split_heads(query[None], memory.keys.shape[1]).split(
            self.owners.bincount().tolist(), 2
        )
        return torch.cat(
            [
                plain_attention(rows, memory.keys[image, None], memory.values[image, None], None)
                for image, rows in enumerate(each_image)
                if rows.numel()
            ]
        )


class Layout(Protocol):
    """What the decoder asks of each arrangement, and of the one that is exported to ONNX."""

    @property
    def tokens(self) -> Tensor: ...

    @property
    def positions(self) -> Tensor: ...

    def attend_text(self, memory: KeyValues, qkv: Tensor, p: float) -> Tensor: ...

    def attend_image(self, memory: KeyValues, query: Tensor, p: float) -> Tensor: ...

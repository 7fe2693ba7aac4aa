"""AdamW with clipping, loss scaling and a running average, over one flat copy of the weights.

The model computes with half-precision views of one buffer, so nothing is cast during a step. The
update then passes over memory once, where torch's clipping, AdamW and casts pass four times.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from legenda.captioner.decoding.layouts import round_up
from legenda.captioner.fast.compiling import compilable

BETAS, EPSILON, MAX_NORM = (0.9, 0.999), 1e-8, 1.0
GROWTH_STEPS = 2000  # without overflow, before fp16's loss scale doubles
ALIGN = 256  # each weight starts at a multiple of this in the flat buffers


class ParamGroup(NamedTuple):
    weights: list[nn.Parameter]
    lr_scale: float
    weight_decay: float


class _Coefficients(NamedTuple):
    """What one step shares among all weights. They are tensors, so that no step waits for a GPU."""

    grad_scale: Tensor  # undoes the loss scale, and clips
    one_minus_beta1: Tensor
    one_minus_beta2: Tensor
    lr: Tensor
    step_size: Tensor  # the learning rate, with both bias corrections
    eps: Tensor
    average_weight: Tensor  # of this step in the running average


@compilable
def _coefficients(
    gradient: Tensor, lr: Tensor, steps: Tensor, loss_scale: Tensor, average_steps: float
) -> _Coefficients:
    """After an overflow they are such that nothing moves."""
    norms = vector_norm(gradient.view(-1, ALIGN), dim=1, dtype=torch.float32)
    norm = vector_norm(norms) / loss_scale
    finite = norm.isfinite().float()
    step = steps.add_(finite).clamp(min=1).double()
    bias_correction1, bias_correction2 = ((1 - beta**step).float() for beta in BETAS)
    return _Coefficients(
        grad_scale=(MAX_NORM / (norm + 1e-6)).clamp(max=1).nan_to_num(0) / loss_scale,
        one_minus_beta1=finite * (1 - BETAS[0]),
        one_minus_beta2=finite * (1 - BETAS[1]),
        lr=finite * lr,
        step_size=finite * lr * bias_correction2.sqrt() / bias_correction1,
        eps=EPSILON * bias_correction2.sqrt(),
        average_weight=finite / step.float().clamp(max=max(average_steps, 1)),
    )


@compilable
def _adamw(
    state: dict[str, Tensor], step: _Coefficients, lr_scale: float, weight_decay: float
) -> None:
    gradient = (state["gradient"].float() * step.grad_scale).nan_to_num_(0, 0, 0)
    exp_avg = state["exp_avg"].lerp_(gradient, step.one_minus_beta1)
    exp_avg_sq = state["exp_avg_sq"].lerp_(gradient.square_(), step.one_minus_beta2)
    denominator = exp_avg_sq.sqrt().add_(step.eps)
    master = state["master"].mul_(1 - step.lr * (lr_scale * weight_decay))
    master.addcdiv_(exp_avg, denominator.div_(step.step_size), value=-lr_scale)
    if "working" in state:
        state["working"].copy_(master)
    if "average" in state:
        state["average"].lerp_(master, step.average_weight)


class Optimiser:
    """`average_steps` is how far the running average of the weights looks back, or 0 for none."""

    def __init__(
        self, groups: Sequence[ParamGroup], dtype: torch.dtype, average_steps: float = 0
    ) -> None:
        self.groups, self.average_steps = groups, average_steps
        self.weights = [weight for group in groups for weight in group.weights]
        self._starts = [0, *accumulate(round_up(w.numel(), ALIGN) for w in self.weights)]
        master = self.weights[0].new_zeros(self._starts[-1], dtype=torch.float32)
        torch._foreach_copy_(self._views(master), [weight.data for weight in self.weights])
        self.working = master.to(dtype)  # what the model computes with; in fp32, master itself
        self._point_at(self._views(self.working))
        self.gradient = torch.zeros_like(self.working)
        self.gradients = self._views(self.gradient)

        self.state = {name: torch.zeros_like(master) for name in ("exp_avg", "exp_avg_sq")}
        self.state["master"] = master
        if average_steps:
            self.state["average"] = master.clone()
        self.loss_scale = master.new_tensor(2.0**16 if dtype == torch.float16 else 1.0)
        self.steps, self._growth_tracker = master.new_zeros(()), master.new_zeros(())
        self._chunks = list(self._split())

    def _views(self, flat: Tensor) -> list[Tensor]:
        pairs = zip(self._starts, self.weights, strict=False)
        return [flat[start : start + w.numel()].view(w.shape) for start, w in pairs]

    def _point_at(self, values: Sequence[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.data, weight.grad = value, None

    def _split(self) -> Iterator[tuple[dict[str, Tensor], ParamGroup]]:
        """Each group's part of the flat tensors: on a CPU, in chunks that stay in its cache."""
        flats = self.state | {"gradient": self.gradient}
        if self.working is not self.state["master"]:
            flats["working"] = self.working
        size = 2**30 if self.working.is_cuda else 2**18
        counts = [0, *accumulate(len(group.weights) for group in self.groups)]
        for group, (first, last) in zip(self.groups, pairwise(counts), strict=True):
            for start in range(self._starts[first], end := self._starts[last], size):
                yield {k: flat[start : min(start + size, end)] for k, flat in flats.items()}, group

    def backward(self, loss: Tensor, add: bool) -> None:
        """Store the loss's gradients, or add them to those stored."""
        loss = loss * self.loss_scale
        if loss.is_cpu:  # autograd adds each gradient while it is still in the CPU's cache
            if not add:
                self.gradient.zero_()
            for weight, gradient in zip(self.weights, self.gradients, strict=True):
                weight.grad = gradient
            loss.backward()
            return
        # On a GPU that would launch a kernel for each weight, where this launches a few in all.
        found = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        store = torch._foreach_add_ if add else torch._foreach_copy_
        store(self.gradients, [each.contiguous() for each in found])

    def update(self, lr: float) -> None:
        scale = self.loss_scale
        step = _coefficients(
            self.gradient, scale.new_full((), lr), self.steps, scale, self.average_steps
        )
        for chunk, group in self._chunks:
            _adamw(chunk, step, group.lr_scale, group.weight_decay)
        if self.working.dtype == torch.float16:
            finite = step.one_minus_beta1 > 0
            self._growth_tracker.add_(1).mul_(finite).remainder_(GROWTH_STEPS)
            scale.mul_(torch.where(finite, 1.0 + (self._growth_tracker == 0), 0.5))

    @property
    def result(self) -> Tensor:
        """The weights to validate and keep: the running average, if there is one."""
        return self.state["average" if self.average_steps else "master"]

    @contextmanager
    def using_result(self) -> Iterator[None]:
        held = self.working.clone() if self.average_steps else self.working
        self.working.copy_(self.result)
        try:
            yield
        finally:
            self.working.copy_(held)

    def export(self, result: Tensor) -> None:
        """End the training: give the model these weights, as separate fp32 tensors."""
        self._point_at([view.to(self.working.device, copy=True) for view in self._views(result)])

    def state_dict(self) -> dict[str, Tensor]:
        return self.state | {
            "loss_scale": self.loss_scale,
            "steps": self.steps,
            "growth_tracker": self._growth_tracker,
        }

    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(saved[name])
        self.working.copy_(self.state["master"])

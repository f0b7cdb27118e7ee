"""The GRU (equation 12). It gives the result of torch's, in far fewer operations on a CPU."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from slopeplug_vgcat.encoder import Dropout


class GRU(nn.GRU):
    """Torch's GRU, with a faster forward and backward pass on a CPU."""

    def __init__(self, inputs: int, width: int, layers: int, dropout: float) -> None:
        super().__init__(inputs, width, layers, batch_first=True, dropout=dropout * (layers > 1))
        self.drop = Dropout(self.dropout)

    def forward(self, steps: Tensor) -> Tensor:  # type: ignore[override]
        """(batch, time, input) to the top layer's states, (batch, time, width)."""
        if not steps.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(steps)[0]
        states = steps.transpose(0, 1).contiguous()
        for layer, weights in enumerate(self.all_weights):
            states = self.drop(states) if layer else states
            from_input, _, input_bias, state_bias = (one.split(2 * self.hidden_size) for one in weights)
            to_gates = linear(states, from_input[0], input_bias[0] + state_bias[0])
            to_candidate = linear(states, from_input[1], input_bias[1])
            states = _Recurrence.apply(to_gates, to_candidate, weights[1], state_bias[1])
        return states.transpose(0, 1).contiguous()


class _Recurrence(torch.autograd.Function):
    """One layer's states from the inputs' part in its gates and candidate. Axes are (time, batch, width).

    `sums` holds the reset gate, the update gate and the state's part in the candidate, side by side. `of_x` is the
    gradient of x, and `by_x` is a state's slope along x.
    """

    @staticmethod
    def forward(context: Any, to_gates: Tensor, to_candidate: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        sums = torch.cat([to_gates, bias.expand_as(to_candidate)], dim=-1)
        candidates = torch.empty_like(to_candidate)
        states = to_candidate.new_zeros(len(sums) + 1, *to_candidate.shape[1:])
        parts = sums, sums[..., : -len(bias)], *sums.chunk(3, dim=-1), to_candidate, candidates, states[1:]
        state, transposed = states[0], weight.T.contiguous()
        for total, gates, reset, update, recalled, given, candidate, after in zip(*parts, strict=True):
            total.addmm_(state, transposed)
            gates.sigmoid_()
            torch.addcmul(given, reset, recalled, out=candidate).tanh_()
            state = torch.lerp(candidate, state, update, out=after)
        context.save_for_backward(sums, candidates, states, weight)
        return states[1:]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, given: Tensor) -> tuple[Tensor, ...]:
        """The gradients of the inputs and weights.

        A state's slopes are known for all times at once, which leaves three operations for each step.
        """
        sums, candidates, states, weight = context.saved_tensors
        reset, update, recalled = sums.chunk(3, dim=-1)
        by_candidate = torch.ops.aten.tanh_backward(1 - update, candidates)
        slopes = torch.empty_like(sums)
        by_reset, by_update, by_recalled = slopes.chunk(3, dim=-1)
        torch.ops.aten.sigmoid_backward(by_candidate * recalled, reset, grad_input=by_reset)
        torch.ops.aten.sigmoid_backward(states[:-1] - candidates, update, grad_input=by_update)
        torch.mul(by_candidate, reset, out=by_recalled)
        of_states = torch.cat([torch.zeros_like(given[:1]), given])
        parts = slopes, slopes.unflatten(-1, (3, -1)), update, of_states[1:], of_states[1:, :, None], of_states[:-1]
        for of_sums, thirds, kept, of_state, for_thirds, of_earlier in reversed(list(zip(*parts, strict=True))):
            thirds.mul_(for_thirds)
            of_earlier.addcmul_(of_state, kept).addmm_(of_sums, weight)
        of_weight = slopes.flatten(0, 1).T @ states[:-1].flatten(0, 1)
        of_gates, of_recalled = slopes.split(2 * given.shape[-1], dim=-1)
        return of_gates, by_candidate.mul_(of_states[1:]), of_weight, of_recalled.sum((0, 1))

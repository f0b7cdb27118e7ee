"""DCRNN's pass through time, and its gradient. Rows are (batch * station).

Autograd would make a new tensor for each step's share of each gradient, and then add them up. The backward pass
here adds them in place, in fewer operations. `of_x` is the gradient of x.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten


class Product(NamedTuple):
    """A diffusion convolution of inputs and state, which are never copied side by side."""

    bias: Tensor
    from_input: Tensor
    from_state: Tensor

    def of(self, spread_inputs: Tensor, spread_state: Tensor) -> Tensor:
        return torch.addmm(self.bias, spread_inputs, self.from_input).addmm_(spread_state, self.from_state)

    def add_gradient(self, spread_inputs: Tensor, spread_state: Tensor, of_result: Tensor) -> None:
        self.bias.add_(of_result.sum(0))
        self.from_input.addmm_(spread_inputs.T, of_result)
        self.from_state.addmm_(spread_state.T, of_result)


class Cell(NamedTuple):
    gates: Product
    candidate: Product


class Weights(NamedTuple):
    encoder: list[Cell]
    decoder: list[Cell]
    head: Tensor
    head_bias: Tensor


class State(NamedTuple):
    """A layer's state is diffused once, for its own next gates and for the layer above."""

    values: Tensor
    spread: Tensor


class Step(NamedTuple):
    """What one layer computed at one time."""

    spread_inputs: Tensor
    before: State
    gates: Tensor
    spread_reset: Tensor
    candidate: Tensor
    after: State


class Recurrence(NamedTuple):
    operator: Tensor
    """Each station itself and its walks, (batch, station * term, station)."""
    inputs: Tensor
    """(time, row, input)."""
    lessons: Tensor
    """(decoder step, row, output): what the next step is fed, or NaN for the decoder's own output."""

    def run(self, weights: Weights) -> Tensor:
        """The decoder's outputs, shaped like `lessons` and in the weights' precision.

        If anything but the weights needs a gradient, autograd finds them all.
        """
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            if torch.is_grad_enabled() and not any(part.requires_grad for part in self):
                leaves, structure = tree_flatten(weights)
                return _ByHand.apply(self, structure, *leaves)
            return self.forward(weights, None)

    def forward(self, weights: Weights, tape: list[list[Step]] | None) -> Tensor:
        zeros = self.inputs.new_zeros(self.inputs.shape[1], weights.head.shape[1])
        states = [State(zeros, self._spread(zeros))] * len(weights.encoder)
        for fed in self.inputs:
            states = self._advance(weights.encoder, fed, states, tape)
        fed, outputs = torch.zeros_like(self.lessons[0]), []
        for own, taught in zip(self.lessons.isnan(), self.lessons, strict=True):
            states = self._advance(weights.decoder, fed, states, tape)
            outputs.append(torch.addmm(weights.head_bias, states[-1].values, weights.head.T))
            fed = outputs[-1].where(own, taught)
        return torch.stack(outputs)

    def backward(self, weights: Weights, tape: list[list[Step]], of_outputs: Tensor) -> Weights:
        """The weights' gradients. `carried` holds those of each layer's state."""
        found = tree_map(torch.zeros_like, weights)
        carried = [tree_map(torch.zeros_like, step.after) for step in tape[-1]]
        of_fed, encoded = torch.zeros_like(of_outputs[0]), len(self.inputs)
        for steps, given, own in reversed(list(zip(tape[encoded:], of_outputs, self.lessons.isnan(), strict=True))):
            of_output = given.addcmul(of_fed, own)
            found.head.addmm_(of_output.T, steps[-1].after.values)
            found.head_bias.add_(of_output.sum(0))
            carried[-1].values.addmm_(of_output, weights.head)
            of_spread_fed = torch.zeros_like(steps[0].spread_inputs)
            self._retreat(weights.decoder, found.decoder, steps, carried, of_spread_fed)
            of_fed = self._gather(of_spread_fed)
        for steps in reversed(tape[:encoded]):
            self._retreat(weights.encoder, found.encoder, steps, carried, None)
        return found

    def _advance(
        self, cells: list[Cell], fed: Tensor, states: list[State], tape: list[list[Step]] | None
    ) -> list[State]:
        steps, spread_inputs = [], self._spread(fed)
        for cell, state in zip(cells, states, strict=True):
            gates = cell.gates.of(spread_inputs, state.spread).sigmoid_()
            reset, update = gates.chunk(2, dim=1)
            spread_reset = self._spread(reset * state.values)
            candidate = cell.candidate.of(spread_inputs, spread_reset).tanh_()
            values = torch.lerp(candidate, state.values, update)
            after = State(values, self._spread(values))
            steps.append(Step(spread_inputs, state, gates, spread_reset, candidate, after))
            spread_inputs = after.spread
        if tape is not None:
            tape.append(steps)
        return [step.after for step in steps]

    def _retreat(
        self, cells: list[Cell], found: list[Cell], steps: list[Step], carried: list[State], of_fed: Tensor | None
    ) -> None:
        """Take `carried` one time step back, and add that step's share to `found` and to `of_fed`."""
        for layer in reversed(range(len(cells))):
            cell, step, (of_values, of_spread) = cells[layer], steps[layer], carried[layer]
            reset, update = step.gates.chunk(2, dim=1)
            of_gates = torch.empty_like(step.gates)
            of_reset, of_update = of_gates.chunk(2, dim=1)
            of_after = self._gather(of_spread).add_(of_values)
            torch.mul(of_after, step.before.values - step.candidate, out=of_update)
            torch.mul(of_after, update, out=of_values)
            of_candidate = torch.ops.aten.tanh_backward(of_after.sub_(of_values), step.candidate)
            of_kept = self._gather(torch.mm(of_candidate, cell.candidate.from_state.T, out=of_spread))
            torch.mul(of_kept, step.before.values, out=of_reset)
            of_values.addcmul_(of_kept, reset)
            torch.ops.aten.sigmoid_backward(of_gates, step.gates, grad_input=of_gates)
            torch.mm(of_gates, cell.gates.from_state.T, out=of_spread)
            found[layer].gates.add_gradient(step.spread_inputs, step.before.spread, of_gates)
            found[layer].candidate.add_gradient(step.spread_inputs, step.spread_reset, of_candidate)
            if (below := carried[layer - 1].spread if layer else of_fed) is not None:
                below.addmm_(of_gates, cell.gates.from_input.T).addmm_(of_candidate, cell.candidate.from_input.T)

    def _spread(self, values: Tensor) -> Tensor:
        """What `diffuse` gives, in one product."""
        return torch.bmm(self.operator, values.view(len(self.operator), -1, values.shape[1])).view(len(values), -1)

    def _gather(self, of_spread: Tensor) -> Tensor:
        """The transpose of `_spread`."""
        return torch.bmm(self.operator.mT, of_spread.view(*self.operator.shape[:2], -1)).flatten(0, 1)


class _ByHand(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, recurrence: Recurrence, structure: Any, *leaves: Tensor) -> Tensor:
        context.recurrence, context.weights, context.tape = recurrence, tree_unflatten(leaves, structure), []
        return recurrence.forward(context.weights, context.tape)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, of_outputs: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *tree_leaves(context.recurrence.backward(context.weights, context.tape, of_outputs))

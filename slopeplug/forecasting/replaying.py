"""Training steps replayed as CUDA graphs, for networks whose time on a GPU goes to launching small kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten


class Replay:
    """Stands in for a module's `forward`, and replays the forward and backward pass of its first training batch.

    A replay takes new inputs, new weights and new random draws, so changing graphs, dropout and scheduled sampling
    hold, provided that the module decides nothing on the host. Evaluation, and any batch of another shape, such
    as the short last one, run as usual.
    """

    def __init__(self, module: nn.Module, capture: Callable[..., Any] = torch.cuda.make_graphed_callables) -> None:
        self.module, self.capture = module, capture
        self.signature: list[Any] = []
        self.replayed: Callable[..., Tensor] | None = None

    def __call__(self, *arguments: Any) -> Tensor:
        leaves, structure = tree_flatten(arguments)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        signature = [(one.shape, one.dtype, one.requires_grad) if isinstance(one, Tensor) else one for one in leaves]
        training = self.module.training and torch.is_grad_enabled()
        if training and self.replayed is None:
            self.signature, self.replayed = signature, self._record(_OnTensors(self.module, leaves, structure), tensors)
        if training and self.replayed is not None and signature == self.signature:
            return self.replayed(*tensors)
        return type(self.module).forward(self.module, *arguments)

    def _record(self, module: nn.Module, tensors: list[Tensor]) -> Callable[..., Tensor]:
        """Recording runs the module a few times, which must not count as training."""
        before = [buffer.clone() for buffer in module.buffers()]
        samples = tuple(tensor.detach().clone().requires_grad_(tensor.requires_grad) for tensor in tensors)
        replayed = self.capture(module, samples, allow_unused_input=True)
        for buffer, value in zip(module.buffers(), before, strict=True):
            buffer.data.copy_(value)
        return replayed


class _OnTensors(nn.Module):
    """A module's own `forward`, taking only the tensors among its arguments, as recording requires."""

    def __init__(self, module: nn.Module, leaves: list[Any], structure: Any) -> None:
        super().__init__()
        self.module, self.structure = module, structure
        self.leaves = [... if isinstance(leaf, Tensor) else leaf for leaf in leaves]

    def forward(self, *tensors: Tensor) -> Tensor:
        given = iter(tensors)
        leaves = [next(given) if leaf is ... else leaf for leaf in self.leaves]
        return type(self.module).forward(self.module, *tree_unflatten(leaves, self.structure))

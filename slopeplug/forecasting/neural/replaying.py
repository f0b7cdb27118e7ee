"""Training steps replayed as CUDA graphs, for networks whose time on a GPU goes to launching small kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten


class Replay:
    """Calls a module by replaying the forward and backward pass of its first batch.

    A replay takes new inputs, new weights and new random draws, so changing graphs, dropout and scheduled sampling
    hold, provided that the module decides nothing on the host. A batch of another shape, such as the short last one,
    runs as usual. Each replay overwrites the gradients of the last, so it cannot serve gradient accumulation.
    """

    def __init__(self, module: nn.Module, capture: Callable[..., Any] = torch.cuda.make_graphed_callables) -> None:
        self.module, self.capture = module, capture
        self.shapes: list[Any] = []
        self.replayed: Any = None

    def __call__(self, *arguments: Any) -> Tensor:
        leaves, structure = tree_flatten(arguments)
        tensors = [leaf for leaf in leaves if leaf is not None]
        shapes = [tensor.shape for tensor in tensors]
        if self.replayed is None:
            before = [buffer.clone() for buffer in self.module.buffers()]
            flat = _OnTensors(self.module, [leaf is not None for leaf in leaves], structure)
            self.replayed = self.capture(flat, tuple(map(torch.clone, tensors)), allow_unused_input=True)
            self.shapes = shapes
            # Recording runs the module a few times, which must not count as training.
            for buffer, value in zip(self.module.buffers(), before, strict=True):
                buffer.data.copy_(value)
        return self.replayed(*tensors) if shapes == self.shapes else self.module(*arguments)


class _OnTensors(nn.Module):
    """A module that takes only the tensors among its arguments, as recording requires."""

    def __init__(self, module: nn.Module, present: list[bool], structure: Any) -> None:
        super().__init__()
        self.module, self.present, self.structure = module, present, structure

    def forward(self, *tensors: Tensor) -> Tensor:
        given = iter(tensors)
        return self.module(*tree_unflatten([next(given) if one else None for one in self.present], self.structure))

"""The three hooks. A plugin is a module under the entry-point group `slopeplug` that implements any of them.

@slopeplug.hookimpl
def register_models(register):
    register("creep", "my_package.model:CreepModel", "Steady creep with a rain response")
"""

from collections.abc import Callable
from typing import Any, Protocol

import pluggy

hookspec = pluggy.HookspecMarker("slopeplug")
hookimpl = pluggy.HookimplMarker("slopeplug")
"""The decorator that marks a plugin's `register_models`, `register_transforms` or `register_readers`."""


class Register(Protocol):
    """The function that a hook is given, with which it offers each model, transform or reader."""

    def __call__(
        self, name: str, target: str | Callable[..., Any], summary: str = "", *, optional: bool = False, **settings: Any
    ) -> None:
        """Offer `target(**settings)` under a name.

        Parameters
        ----------
        name
            What users call it.
        target
            A class or a function. Written as "module:attribute", it is imported on first use.
        summary
            One line for `slopeplug plugins`.
        optional
            Whether it needs an extra package or a download. `plugins --check` then tries it only when named.
        **settings
            Its default settings.
        """


@hookspec
def register_models(register: Register) -> None:
    """Offer Darts models. A target takes `input_chunk_length`, `output_chunk_length` and `random_state`."""


@hookspec
def register_transforms(register: Register) -> None:
    """Offer window transforms. A target returns a `slopeplug.forecasting.WindowTransform`."""


@hookspec
def register_readers(register: Register) -> None:
    """Offer file readers. A target returns a `slopeplug.site.Reader`."""

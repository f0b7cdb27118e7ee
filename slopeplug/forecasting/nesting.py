"""Several models' states as one."""

from __future__ import annotations

from collections.abc import Sequence

from slopeplug.forecasting.contract import State


def nest(states: Sequence[State]) -> State:
    """Facts go in a list, and each array's name is prefixed with its model's position: "0/weights"."""
    arrays = {f"{at}/{name}": array for at, state in enumerate(states) for name, array in state.arrays.items()}
    return State({"parts": [state.facts for state in states]}, arrays)


def unnest(state: State) -> list[State]:
    parts = [State(facts, {}) for facts in state.facts["parts"]]
    for path, array in state.arrays.items():
        at, _, name = path.partition("/")
        parts[int(at)].arrays[name] = array
    return parts

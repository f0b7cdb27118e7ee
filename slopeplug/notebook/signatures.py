"""The signature that `help` and a notebook show for a model's class."""

from __future__ import annotations

from inspect import Parameter, Signature, signature


def full_signature(kind: type) -> Signature:
    """Its constructor's settings, and then those that its `**kwargs` hand on to base classes outside Darts.

    Without it, Darts' metaclass makes every model's signature read `(*args, **kwargs)`.
    """
    found: dict[str, Parameter] = {}
    rest: list[Parameter] = []
    for base in kind.__mro__[:-1]:
        if "__init__" in vars(base) and not base.__module__.startswith("darts."):
            _, *parameters = signature(vars(base)["__init__"]).parameters.values()
            named = [one for one in parameters if one.kind != one.VAR_KEYWORD]
            if found or rest:
                named = [one.replace(kind=one.KEYWORD_ONLY) for one in named if one.default is not one.empty]
            found |= {one.name: one for one in named if one.name not in found}
            if not (rest := [one for one in parameters if one.kind == one.VAR_KEYWORD]):
                break
    return Signature([*found.values(), *rest])

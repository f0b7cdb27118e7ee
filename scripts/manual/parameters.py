"""A Griffe extension, so that the API pages give each parameter its own type and default, from the signature."""

import re

import griffe

SECTION = re.compile(r"^Parameters\n-+\n.*?(?=^\S[^\n]*\n-+$|\Z)", re.MULTILINE | re.DOTALL)
ENTRY = re.compile(r"^(?P<names>[\w*]+(?:, [\w*]+)*)(?: : default .*)?\n(?P<text>(?: +.*\n)+)", re.MULTILINE)


class OneParameterEach(griffe.Extension):
    """Rewrites an entry such as `width, layers : default 16, 1` as one for each name, without the defaults.

    Griffe would give every name the first one's default, and take the written defaults for a type.
    """

    def on_instance(self, *, obj: griffe.Object, **kwargs: object) -> None:
        if obj.docstring:
            obj.docstring.value = SECTION.sub(lambda section: ENTRY.sub(_apart, section[0]), obj.docstring.value + "\n")

    def on_function_instance(self, *, func: griffe.Function, **kwargs: object) -> None:
        """Spell a default such as `Solver.lambda1` in full, where the pages would show its last word alone."""
        for parameter in func.parameters:
            if isinstance(parameter.default, griffe.ExprAttribute):
                parameter.default = str(parameter.default)


def _apart(entry: re.Match) -> str:
    return "".join(f"{name}\n{entry['text']}" for name in entry["names"].split(", "))

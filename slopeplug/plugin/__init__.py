"""How models, window transforms and file readers are found, without importing any of them."""

from slopeplug.plugin.hooks import Register, hookimpl
from slopeplug.plugin.registry import Entry, Problem, Registry

__all__ = ["Entry", "Problem", "Register", "Registry", "hookimpl"]

"""Comparisons of models under one scoring protocol, the search for settings, and the live outlook."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

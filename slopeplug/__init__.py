"""Landslide and open-pit slope displacement forecasting, as a plugin framework on Darts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

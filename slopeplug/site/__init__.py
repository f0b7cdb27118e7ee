"""From a site file and its data files to a `Site`: a UTC grid in millimetres, with gaps kept."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""A monitored slope (`Site`), and how it is read from a site file and its data files (`load_site`)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

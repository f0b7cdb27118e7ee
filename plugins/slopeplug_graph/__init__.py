"""The dynamic geology-aware graph, and the networks of its paper: DCRNN, Graph WaveNet, D2STGNN and Crossformer."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

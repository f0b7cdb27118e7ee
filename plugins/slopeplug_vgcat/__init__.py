"""VGCAT-Net: window-wise VMD, a GRU, weather cross-attention and a Transformer."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

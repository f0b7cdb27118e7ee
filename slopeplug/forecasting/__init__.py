"""Windows, the model contract, calibration and saved models. Plugins import from here, never from the modules."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The default model: a blend of several quick forecasts, called members.

docs/auto.md gives the method. In this package a *case* is one column at one origin, and the *knots* are the few
leads that are learned, between which the others are interpolated. `members` and `blend` make the first blend,
`partners` weighs that against the pretrained network's forecasts, and `coming` and `failing` adjust the result.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

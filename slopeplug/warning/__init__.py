"""Velocity, onset of acceleration, time of failure, trigger rules and data health. None of it needs torch.

`assess` gives a site's status at one time, and `replay` at every time. Both read the readings at their own times.
These pass through the subpackages `readings`, `motion`, `onsets`, `triggers`, `areas`, `levels` and `status`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Velocity, onset of acceleration, time of failure, trigger rules and data health. None of it needs torch.

In reading order:

    a station's readings    record, health
    what they show          velocity, onset, failure
    the site's rules        settings, rules, advisories
    what stood when         history, status, wording
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Darts base classes, window transforms, intervals and saved models.

In reading order:

    a model on a site   contract, creation, forecaster
    its input           records, columns, scaling, levelling
    window transforms   transforms, trailing
    networks            network, harness, holdout, training, device, replaying
    the base classes    bridge.window_model, bridge.network_model
    live use            intervals, trained, saved, nesting

Plugins import from this package, never from its modules. `__init__.pyi` lists the names.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

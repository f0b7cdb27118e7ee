"""Splits, rolling origins, metrics and comparisons.

In reading order:

    what is scored, and how     protocol, metrics, surges, significance
    one model, one seed         trial, workers, store, provenance
    many                        comparison, presets, results, tables, cross_site, search
    the live forecast           outlook
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

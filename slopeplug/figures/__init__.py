"""Figures of sites and comparisons, drawn on matplotlib axes.

Each figure is first a `Chart`: plain tables, with their labels. A `plot_` function draws it with matplotlib, and the
comparison report draws the same chart with plotly. This package imports no site or comparison: it calls the public
methods of those that it is given, so that they may have a `plot` of their own.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

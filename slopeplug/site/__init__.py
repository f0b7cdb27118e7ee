"""From a site file and its data files to a `Site`: a UTC grid in millimetres, with gaps kept.

Start with `site` and `events`, which are the result, and `load`, which runs these stages in turn:

    the site file       settings, limits
    files to tables     files, reader (what a plugin writes), delimited, workbook
    tables to numbers   records, which rests on headings, cells, stamps and clock
    displacement        layout, tracks, merging, span, cleaning
    the rest            covariates, stations, positions
    onto the grid       grid

Beside loading: survey and draft (`slopeplug init`), findings (`slopeplug check`), spikes, simulate and write.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

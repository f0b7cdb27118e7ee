from .chords import chord_misses as chord_misses
from .compiling import compiled as compiled
from .filters import trailing_filters as trailing_filters
from .gaps import fill_gaps as fill_gaps
from .medians import median as median

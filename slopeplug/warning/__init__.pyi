from .advisories import Advisory as Advisory
from .example import EXAMPLE_RULES as EXAMPLE_RULES
from .health import HEALTH as HEALTH
from .status import SiteStatus as SiteStatus
from .status import StationStatus as StationStatus
from .status import assess as assess
from .timeline import LEVELS as LEVELS
from .timeline import replay as replay

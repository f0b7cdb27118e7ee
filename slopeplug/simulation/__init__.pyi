from .pit import SimulatedSite as SimulatedSite
from .pit import simulate_site as simulate_site
from .series import SimulatedSeries as SimulatedSeries
from .series import simulate_series as simulate_series

from .pit import SimulatedSite as SimulatedSite
from .pit import simulate_site as simulate_site
from .points import SimulatedPoints as SimulatedPoints
from .points import simulate_points as simulate_points
from .prisms import SimulatedPrisms as SimulatedPrisms
from .prisms import simulate_prisms as simulate_prisms
from .series import SimulatedSeries as SimulatedSeries
from .series import simulate_series as simulate_series

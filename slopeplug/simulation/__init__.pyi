from .pit import SimulatedSite as SimulatedSite
from .pit import simulate_site as simulate_site

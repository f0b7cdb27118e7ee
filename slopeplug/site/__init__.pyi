from .simulate import SimulatedSite as SimulatedSite
from .simulate import simulate_site as simulate_site
from .site import Site as Site

from .events import Event as Event
from .load import load_site as load_site
from .simulate import SimulatedSite as SimulatedSite
from .simulate import simulate_site as simulate_site
from .site import Site as Site
from .spikes import find_spikes as find_spikes
from .spikes import trailing_spikes as trailing_spikes
from .write import write_site as write_site

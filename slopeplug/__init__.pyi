from .errors import SlopeplugError as SlopeplugError
from .evaluation.comparison import compare as compare
from .forecasting.creation import create_model as create_model
from .plugin.hooks import hookimpl as hookimpl
from .site.load import load_site as load_site
from .site.simulate import simulate_site as simulate_site
from .site.site import Site as Site

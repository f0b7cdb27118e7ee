from .model import PAPER_SETTINGS as PAPER_SETTINGS
from .model import VGCATNetModel as VGCATNetModel
from .network import VGCATNet as VGCATNet
from .screening import weather_relevance as weather_relevance

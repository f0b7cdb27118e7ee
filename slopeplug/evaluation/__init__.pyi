from .comparison import compare as compare
from .cross_site import transfer as transfer
from .metrics import pooled_scores as pooled_scores
from .outlook import Outlook as Outlook
from .outlook import make_outlook as make_outlook
from .protocol import Split as Split
from .results import Comparison as Comparison
from .significance import paired_p_value as paired_p_value

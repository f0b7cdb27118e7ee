from .dcrnn import DCRNN as DCRNN
from .model import DCRNNModel as DCRNNModel
from .model import GraphWaveNetModel as GraphWaveNetModel
from .optimize import OptimizedGraph as OptimizedGraph
from .optimize import optimize_graph as optimize_graph
from .optimize import to_edges as to_edges
from .solver import Solver as Solver
from .wavenet import GraphWaveNet as GraphWaveNet

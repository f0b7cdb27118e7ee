from .naive import DriftModel as DriftModel
from .naive import MedianModel as MedianModel
from .naive import PersistenceModel as PersistenceModel
from .stock import StockModel as StockModel

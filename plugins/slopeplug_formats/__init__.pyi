from .campbell import TOA5Reader as TOA5Reader
from .ngl import Tenv3Reader as Tenv3Reader
from .open_meteo import OpenMeteoReader as OpenMeteoReader
from .pbo import PBOCSVReader as PBOCSVReader
from .pbo import PBOPosReader as PBOPosReader
from .rtklib import RTKLIBReader as RTKLIBReader
from .total_station import TotalStationReader as TotalStationReader

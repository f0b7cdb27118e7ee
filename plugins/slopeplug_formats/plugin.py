"""Registers the file readers."""

from slopeplug.plugin import Register, hookimpl


@hookimpl
def register_readers(register: Register) -> None:
    register("rtklib", "slopeplug_formats.rtklib:RTKLIBReader", "RTKLIB solutions (.pos)")
    register("tenv3", "slopeplug_formats.ngl:Tenv3Reader", "Nevada Geodetic Laboratory daily positions")
    register("pbo-pos", "slopeplug_formats.pbo:PBOPosReader", "PBO and EarthScope positions (.pos)")
    register("pbo-csv", "slopeplug_formats.pbo:PBOCSVReader", "PBO and EarthScope displacements (.csv)")
    register("toa5", "slopeplug_formats.campbell:TOA5Reader", "Campbell Scientific logger tables")
    register("total-station", "slopeplug_formats.total_station:TotalStationReader", "Total-station prism exports")
    register("egms", "slopeplug_formats.egms:EGMSReader", "European Ground Motion Service points")
    register("stamps", "slopeplug_formats.stamps:StaMPSReader", "StaMPS time-series exports")
    register("mintpy", "slopeplug_formats.mintpy:MintPyReader", "MintPy time series (.h5)")
    register("open-meteo", "slopeplug_formats.open_meteo:OpenMeteoReader", "Open-Meteo weather (.csv, .xlsx)")

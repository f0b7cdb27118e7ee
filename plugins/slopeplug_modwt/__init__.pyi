from .denoising import denoise as denoise
from .transform import MODWT as MODWT
from .transform import MODWTDenoiser as MODWTDenoiser
from .wavelets import imodwt as imodwt
from .wavelets import modwt as modwt

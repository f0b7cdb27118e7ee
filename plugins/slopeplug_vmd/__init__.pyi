from .figure import plot_modes as plot_modes
from .kernel import vmd as vmd
from .transform import VMD as VMD
from .transform import CausalVMD as CausalVMD
from .transform import ReferenceVMD as ReferenceVMD

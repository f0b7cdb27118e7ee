from .compiling import compiled as compiled

from .model import AutoModel as AutoModel

from .model import PretrainedModel as PretrainedModel

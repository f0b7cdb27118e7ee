"""Registers VGCAT-Net and its ablations."""

from slopeplug.plugin import Register, hookimpl

MODEL = "slopeplug_vgcat:VGCATNetModel"


@hookimpl
def register_models(register: Register) -> None:
    register("vgcat", MODEL, "VGCAT-Net: VMD, GRU, weather cross-attention and Transformer")
    register("vgcat-paper", "slopeplug_vgcat:VGCATNetModel.paper", "VGCAT-Net at the paper's size; slow on a CPU")
    bare = {"use_vmd": False, "use_cross_attention": False, "use_transformer": False}
    register("vgcat-g", MODEL, "Ablation: the GRU alone", **bare)
    register("vgcat-gv", MODEL, "Ablation: GRU and VMD", use_cross_attention=False, use_transformer=False)
    register("vgcat-gvc", MODEL, "Ablation: GRU, VMD and cross-attention", use_transformer=False)

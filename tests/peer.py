"""D-FINE-N and D-FINE-S as transformers builds them, with random weights."""

import torch
from transformers import DFineConfig, DFineForObjectDetection, HGNetV2Config

NAMES = ["person", "Buoy", "boat"]
B0 = {
    "stem_channels": [3, 16, 16],
    "stage_in_channels": [16, 64, 256, 512],
    "stage_mid_channels": [16, 32, 64, 128],
    "stage_out_channels": [64, 256, 512, 1024],
    "hidden_sizes": [64, 256, 512, 1024],
    "stage_num_blocks": [1, 1, 2, 1],
    "stage_numb_of_layers": [3, 3, 3, 3],
    "use_learnable_affine_block": True,
}


def transformers_config(architecture, queries):
    levels, width, points, expansion, depth = {
        "dfine-n": (2, 128, [6, 6], 0.34, 0.5),
        "dfine-s": (3, 256, [3, 6, 3], 0.5, 0.34),
    }[architecture]
    return DFineConfig(
        backbone_config=HGNetV2Config(**B0, out_indices=[2, 3, 4][-levels:]),
        encoder_in_channels=[256, 512, 1024][-levels:],
        feat_strides=[8, 16, 32][-levels:],
        encode_proj_layers=[levels - 1],
        num_feature_levels=levels,
        decoder_in_channels=[width] * levels,
        decoder_n_points=points,
        decoder_layers=3,
        hidden_expansion=expansion,
        depth_mult=depth,
        num_queries=queries,
        id2label=dict(enumerate(NAMES)),
        **dict.fromkeys(["d_model", "encoder_hidden_dim"], width),
        **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim"], 4 * width),
    )


def transformers_model(architecture, queries=60):
    torch.manual_seed(0)
    model = DFineForObjectDetection(transformers_config(architecture, queries)).eval()
    with torch.no_grad():  # its own start has many zeros and ones, which would hide swapped tensors
        for key, tensor in model.state_dict().items():
            if tensor.ndim > 1:
                tensor.normal_(0, tensor[0].numel() ** -0.5)
            elif key.endswith(("weight", "bias", "running_mean", "running_var", "lab.scale")):
                tensor += 0.1 * torch.randn_like(tensor)
    return model

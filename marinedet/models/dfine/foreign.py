"""Key names of the official D-FINE and DEIM checkpoints, and of transformers, translated to ours."""

import re

import torch
from torch import Tensor

from marinedet.models.dfine.model import nano, small

# Rules apply in order, each to the result of the last.
FROM_OFFICIAL = [
    (r"^module\.", ""),
    (r"\.bn\.", ".norm."),
    (r"\.lab\.scale", ".act.scale"),
    (r"\.lab\.bias", ".act.shift"),
    (r"\.stem1\.", ".entry."),
    (r"\.stem2a\.", ".squeeze."),
    (r"\.stem2b\.", ".expand."),
    (r"\.stem3\.", ".reduce."),
    (r"\.stem4\.", ".mix."),
    (r"\.aggregation\.", ".mix."),
    (r"(layers\.\d)\.conv1\.", r"\1.0."),
    (r"(layers\.\d)\.conv2\.", r"\1.1."),
    (r"^encoder\.input_proj\.", "encoder.project."),
    (r"^encoder\.encoder\.0\.layers\.0\.", "encoder.context."),
    (r"\.lateral_convs\.", ".lateral."),
    (r"\.fpn_blocks\.", ".top_down."),
    (r"\.pan_blocks\.", ".bottom_up."),
    (r"\.downsample_convs\.(\d)\.0\.cv1\.", r".downsample.\1.0."),
    (r"\.downsample_convs\.(\d)\.0\.cv2\.", r".downsample.\1.1."),
    (r"\.bottlenecks\.(\d)\.conv1\.", r".blocks.\1.wide."),
    (r"\.bottlenecks\.(\d)\.conv2\.", r".blocks.\1.point."),
    (r"(cv[23])\.0\.conv2\.", r"\1.shortcut."),
    (r"(cv[23])\.0\.conv1\.", r"\1.entry."),
    (r"(cv[23])\.0\.", r"\1."),
    (r"(cv[23])\.1\.", r"\1.exit."),
    (r"\.cv1\.", ".entry."),
    (r"\.cv2\.", ".first."),
    (r"\.cv3\.", ".second."),
    (r"\.cv4\.", ".exit."),
    (r"\.self_attn\.out_proj\.", ".attention.output."),
    (r"\.self_attn\.in_proj_", ".attention.packed."),
    (r"\.linear1\.", ".feed.layers.0."),
    (r"\.linear2\.", ".feed.layers.1."),
    (r"\.norm1\.", ".attention_norm."),
    (r"\.norm[23]\.", ".feed_norm."),
    (r"\.cross_attn\.sampling_offsets\.", ".look.offsets."),
    (r"\.cross_attn\.attention_weights\.", ".look.weights."),
    (r"\.gateway\.gate\.", ".gate."),
    (r"\.gateway\.norm\.", ".gate_norm."),
    (r"^decoder\.decoder\.", "decoder."),
    (r"\.lqe_layers\.(\d)\.reg_conf\.", r".quality_heads.\1."),
    (r"\.denoising_class_embed\.", ".label_embedding."),
    (r"\.query_pos_head\.", ".position."),
    (r"\.enc_output\.proj\.", ".select.project."),
    (r"\.enc_output\.norm\.", ".select.norm."),
    (r"\.enc_score_head\.", ".select.score."),
    (r"\.enc_bbox_head\.", ".select.box."),
    (r"\.pre_bbox_head\.", ".frame_head."),
    (r"\.dec_score_head\.", ".class_heads."),
    (r"\.dec_bbox_head\.", ".edge_heads."),
]

TRANSFORMERS_TO_OFFICIAL = [
    (r"^model\.", ""),
    (r"^backbone\.model\.embedder\.", "backbone.stem."),
    (r"^backbone\.model\.encoder\.", "backbone."),
    (r"\.convolution\.", ".conv."),
    (r"\.normalization\.", ".bn."),
    (r"^encoder_input_proj\.(\d)\.0\.", r"encoder.input_proj.\1.conv."),
    (r"^encoder_input_proj\.(\d)\.1\.", r"encoder.input_proj.\1.norm."),
    (r"^encoder\.aifi\.", "encoder.encoder."),
    (r"(downsample_convs\.\d)\.conv(\d)\.", r"\1.0.cv\2."),
    (r"(_blocks\.\d)\.conv([23])\.", r"\1.cv\2.1."),
    (r"(_blocks\.\d)\.conv([14])\.", r"\1.cv\2."),
    (r"\.csp_rep1\.", ".cv2.0."),
    (r"\.csp_rep2\.", ".cv3.0."),
    (r"\.o_proj\.", ".out_proj."),
    (r"\.(fc1|mlp\.layers\.0)\.", ".linear1."),
    (r"\.(fc2|mlp\.layers\.1)\.", ".linear2."),
    (r"\.self_attn_layer_norm\.", ".norm1."),
    (r"\.final_layer_norm\.", ".norm3."),
    (r"\.encoder_attn\.", ".cross_attn."),
    (r"^(decoder\.)?class_embed\.", "decoder.dec_score_head."),
    (r"^(decoder\.)?bbox_embed\.", "decoder.dec_bbox_head."),
    (r"^enc_output\.0\.", "enc_output.proj."),
    (r"^enc_output\.1\.", "enc_output.norm."),
    (r"^(enc_|denoising_)", r"decoder.\1"),
]

POINTS = {"dfine-n": nano.keywords["points"], "dfine-s": small.keywords["points"]}

# Stored constants that our model computes, and a counter that nothing reads.
UNNEEDED = (".anchors", ".valid_mask", ".num_points_scale", ".up", ".reg_scale", ".num_batches_tracked")


def _renamed(state: dict[str, Tensor], rules: list[tuple[str, str]]) -> dict[str, Tensor]:
    result = {}
    for key, tensor in state.items():
        for pattern, replacement in rules:
            key = re.sub(pattern, replacement, key)
        result[key] = tensor
    return result


def from_official(state: dict[str, Tensor]) -> dict[str, Tensor]:
    result = {}
    for key, tensor in _renamed(state, FROM_OFFICIAL).items():
        if ".packed." in key:
            query_key, value = tensor.split(len(tensor) * 2 // 3)
            result[key.replace("packed", "query_key")], result[key.replace("packed", "value")] = query_key, value
        elif not key.endswith(UNNEEDED):
            result[key] = tensor.squeeze() if ".act." in key else tensor
    return result


def from_transformers(state: dict[str, Tensor]) -> dict[str, Tensor]:
    official = _renamed(state, TRANSFORMERS_TO_OFFICIAL)
    for key in [key for key in official if ".q_proj." in key]:
        parts = [official.pop(key.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        official[key.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    return from_official(official)


def architecture_of(state: dict[str, Tensor]) -> str:
    return "dfine-s" if "encoder.project.2.conv.weight" in state else "dfine-n"


def class_count(state: dict[str, Tensor]) -> int:
    return len(state["decoder.select.score.bias"])

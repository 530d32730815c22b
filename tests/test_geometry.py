import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from marinedet import boxes
from marinedet.inference.candidates import Candidates
from marinedet.models import geometry


@st.composite
def box_sets(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    corners = rng.uniform(0, 60, (draw(st.integers(1, 30)), 2))
    return torch.tensor(np.concatenate([corners, corners + rng.uniform(0.5, 60, corners.shape)], axis=1)).float()


@given(box_sets(), box_sets())
def test_overlaps_agree_with_torchvision(first, second):
    iou, giou = geometry.iou_and_giou(first[:, None], second)
    torch.testing.assert_close(iou, ops.box_iou(first, second))
    torch.testing.assert_close(giou, ops.generalized_box_iou(first, second))
    np.testing.assert_allclose(boxes.pairwise_iou(first.numpy(), second.numpy()), iou, atol=1e-6)


@given(box_sets())
def test_box_forms_agree_with_torchvision(corners):
    centres = ops.box_convert(corners, "xyxy", "cxcywh")
    torch.testing.assert_close(geometry.to_centres(corners), centres)
    torch.testing.assert_close(geometry.to_corners(centres), corners)
    np.testing.assert_allclose(boxes.to_centres(corners.numpy()), centres, atol=1e-5)
    np.testing.assert_allclose(boxes.to_coco(corners.numpy()), ops.box_convert(corners, "xyxy", "xywh"), atol=1e-5)


@given(box_sets(), st.sampled_from([0.1, 0.4, 0.7]))
def test_duplicate_removal_agrees_with_torchvision(corners, iou):
    scores = torch.rand(len(corners), 3, generator=torch.Generator().manual_seed(len(corners)))
    candidates = Candidates(scores.numpy(), corners.numpy())
    best = scores.amax(1)
    assert candidates.detections(0, iou, 300).conf.tolist() == best[ops.nms(corners, best, iou)].tolist()
    kept = ops.batched_nms(corners.repeat_interleave(3, 0), scores.flatten(), torch.arange(3).repeat(len(corners)), iou)
    assert candidates.ranking(0, iou, 300).conf.tolist() == scores.flatten()[kept].tolist()

"""Joining what overlapping tiles and a whole-frame pass found, so that each object is reported once and whole."""

from collections.abc import Sequence

import numpy as np

from marinedet.boxes import TILE_OVERLAP, areas, pairwise_iou
from marinedet.inference.candidates import Candidates

EDGE_MARGIN = 0.02  # of the tile's side, and of the box's; a box this near an inner edge may be cut by it
SAME_OBJECT = 0.5  # IoU, within the area that two views share
CREDIBLE = 0.25  # of the strongest sighting's score; a weaker one does not shape the box
PER_VIEW, MOST = 300, 5000  # candidates
HANDOVER = 16, 64  # sizes in the whole frame's input, over which an object's score passes from the tiles to it


def _cut_off(boxes: np.ndarray, windows: np.ndarray, frame: np.ndarray, side: int) -> np.ndarray:
    margins = EDGE_MARGIN * (side / 2 + np.tile(boxes[:, 2:] - boxes[:, :2], 2))
    return ((np.abs(boxes - windows) <= margins) & (windows != frame)).any(axis=1)


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])], -1
    )


def _same_object(index: int, others: np.ndarray, boxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Those of `others` that another view found, and that agree with this box wherever both views could see."""
    others = others[
        (boxes[others, :2] < boxes[index, 2:]).all(axis=1) & (boxes[others, 2:] > boxes[index, :2]).all(axis=1)
    ]
    ours, theirs = _overlap(boxes[index], windows[others]), _overlap(boxes[others], windows[index])
    shared = areas(_overlap(ours, theirs))
    agree = shared > SAME_OBJECT * (areas(ours) + areas(theirs) - shared)
    return others[agree & (windows[others] != windows[index]).any(axis=1)]


def joined(views: Sequence[Candidates], windows: np.ndarray, side: int) -> Candidates:
    """`windows` (V, 4) are the views' places in the frame: first the whole frame, and then its tiles."""
    whole, *tiles = (view.distinct(0.7, PER_VIEW) for view in views)
    # Some tile holds all of any object that fits the overlap, and shows it far better.
    whole = whole[(whole.boxes[:, 2:] - whole.boxes[:, :2]).max(axis=1) > TILE_OVERLAP * side / 2]
    frame, windows = windows[0], np.repeat(windows, [len(view.boxes) for view in (whole, *tiles)], axis=0)
    scores, boxes = (
        np.concatenate(parts) for parts in zip(*((v.scores, v.boxes) for v in (whole, *tiles)), strict=True)
    )
    order = np.argsort(-scores.max(axis=1), kind="stable")[:MOST]
    scores, boxes, windows = scores[order], boxes[order], windows[order]
    strength, cut = scores.max(axis=1), _cut_off(boxes, windows, frame, side)
    coarse = (windows == frame).all(axis=1)

    free, leaders, outlines = np.ones(len(boxes), bool), [], []
    for leader in range(len(boxes)):
        if not free[leader]:
            continue
        free[leader], group = False, [leader]
        for member in group:  # it grows as the pieces of a long object lead on from tile to tile
            if strength[member] >= CREDIBLE * strength[leader]:
                matches = _same_object(member, np.flatnonzero(free), boxes, windows)
                if anchor := [earlier for earlier in group if not cut[earlier]][:1]:
                    # A sliver may fit two objects. It must not join them.
                    matches = np.union1d(matches[cut[matches]], _same_object(anchor[0], matches, boxes, windows))
                elif not cut[matches].all():
                    first = matches[~cut[matches]][0]
                    matches = np.union1d(matches[cut[matches]], [first])
                free[matches] = False
                group += matches.tolist()
        credible = [member for member in group if strength[member] >= CREDIBLE * strength[leader]]
        if entire := [member for member in credible if not cut[member]]:
            outlines.append(boxes[min(entire, key=lambda member: (coarse[member], member))])
        else:
            outlines.append(np.concatenate([boxes[credible, :2].min(axis=0), boxes[credible, 2:].max(axis=0)]))
        leaders.append(leader)
    return Candidates(scores[leaders], np.array(outlines, np.float32).reshape(-1, 4))


def in_context(found: Candidates, whole: Candidates, scale: float) -> Candidates:
    """Scored by the whole frame as far as that shows them well: a tile full of cloud or cliff can pass for a hull.

    `scale` is the whole frame's input pixels per pixel of the frame.
    """
    whole = whole.distinct(0.7, PER_VIEW)
    share = np.interp(np.log(areas(found.boxes).clip(1) ** 0.5 * scale), np.log(HANDOVER), [0, 1])
    scores = found.scores.copy()
    for row in np.flatnonzero(share):
        same = pairwise_iou(found.boxes[row, None], whole.boxes)[0] > SAME_OBJECT
        scores[row] += share[row] * (whole.scores[same].max(axis=0, initial=0) - scores[row])
    return Candidates(scores, found.boxes)

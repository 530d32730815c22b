"""Whether two runtimes give the same answer. Their candidates may come in another order, and the weakest may differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marinedet.backends.base import Outputs
from marinedet.backends.form import Precision

STRONGEST = 10  # of each picture's candidates are compared
SCORE_FLOOR = 0.05
LIMITS = {"fp32": (0.0005, 0.005), "fp16": (0.005, 0.05), "int8": (0.1, 0.5)}  # in INT8, mAP is the finer test


def strongest(scores: np.ndarray, boxes: np.ndarray) -> Outputs:
    rows = np.argsort(-scores.max(axis=1), kind="stable")[:STRONGEST]
    return scores[rows], boxes[rows]


def _errors(expected: Outputs, found: Outputs, long_side: int) -> tuple[float, float]:
    """Each expected candidate is compared with the nearest one found.

    The median counts, as rounding may make D-FINE pick another query for an object. So that nothing can go missing or
    be made up behind it, the highest score of each side must agree too.
    """
    (scores, boxes), (found_scores, found_boxes) = expected, found
    scale = np.maximum(scores.max(axis=1, keepdims=True), SCORE_FLOOR)
    box = np.abs(boxes[:, None] - found_boxes).max(axis=2) / long_side
    score = np.abs(scores[:, None] - found_scores).max(axis=2) / scale
    nearest = np.arange(len(box)), np.argmin(10 * box + score, axis=1)
    return np.median(box[nearest]), np.maximum(np.median(score[nearest]), abs(scores.max() - found_scores.max()))


@dataclass(frozen=True)
class Agreement:
    boxes: float  # difference of the corners, as a share of the input's long side
    scores: float  # difference, as a share of the source's score

    @classmethod
    def of(cls, expected: Sequence[Outputs], found: Sequence[Outputs], long_side: int) -> "Agreement":
        """Of the picture on which they agree least."""
        errors = [_errors(strongest(*ours), theirs, long_side) for ours, theirs in zip(expected, found, strict=True)]
        return cls(*np.nan_to_num(np.max(errors, axis=0), nan=np.inf).tolist())

    def fault(self, precision: Precision) -> str | None:
        box_limit, score_limit = LIMITS[precision]
        if self.boxes <= box_limit and self.scores <= score_limit:
            return None
        return (
            f"its boxes differ from the source's by {self.boxes:.2%} of the input (limit {box_limit:.2%}), "
            f"and its scores by {self.scores:.1%} (limit {score_limit:.1%})"
        )

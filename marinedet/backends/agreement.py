"""Whether two runtimes give the same answer. Their candidates may come in another order, and the weakest may differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marinedet.backends.base import Outputs
from marinedet.backends.form import Precision

STRONGEST = 10  # of each picture's candidates are compared
QUANTILE = 0.75  # below 1, because rounding may make D-FINE pick another query for an object
SCORE_FLOOR = 0.05
LIMITS = {"fp32": (0.0005, 0.005), "fp16": (0.005, 0.05), "int8": (0.03, 0.35)}  # of Agreement's two figures


def strongest(scores: np.ndarray, boxes: np.ndarray) -> Outputs:
    rows = np.argsort(-scores.max(axis=1), kind="stable")[:STRONGEST]
    return scores[rows], boxes[rows]


@dataclass(frozen=True)
class Agreement:
    boxes: float  # difference of the corners, as a share of the input's long side
    scores: float  # difference, as a share of the source's score

    @classmethod
    def of(cls, expected: Sequence[Outputs], found: Sequence[Outputs], long_side: int) -> "Agreement":
        """Each of the source's strongest candidates is compared with the nearest one found."""
        errors = []
        for ours, (scores, boxes) in zip(expected, found, strict=True):
            for own_scores, own_box in zip(*strongest(*ours), strict=True):
                box = np.abs(boxes - own_box).max(axis=1) / long_side
                score = np.abs(scores - own_scores).max(axis=1) / max(own_scores.max(), SCORE_FLOOR)
                nearest = np.argmin(10 * box + score)
                errors.append((box[nearest], score[nearest]))
        return cls(*np.nan_to_num(np.quantile(errors, QUANTILE, axis=0), nan=np.inf).tolist())

    def fault(self, precision: Precision) -> str | None:
        box_limit, score_limit = LIMITS[precision]
        if self.boxes <= box_limit and self.scores <= score_limit:
            return None
        return (
            f"its boxes differ from the source's by {self.boxes:.2%} of the input (limit {box_limit:.2%}), "
            f"and its scores by {self.scores:.1%} (limit {score_limit:.1%})"
        )

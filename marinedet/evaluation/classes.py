"""Which classes a model and a dataset are compared on."""

from dataclasses import dataclass

import numpy as np

from marinedet.data.records import Dataset, Record
from marinedet.errors import MarinedetError
from marinedet.inference.candidates import Candidates
from marinedet.names import listed, shared_classes


@dataclass(frozen=True)
class CommonClasses:
    names: tuple[str, ...]
    columns: list[list[int]]  # for each, the model's classes that stand for it
    labels: np.ndarray  # for each of the dataset's classes, its index here or -1
    category_ids: list[int]

    @classmethod
    def of(cls, model_names: dict[int, str], dataset: Dataset, single: bool) -> "CommonClasses":
        ids = dataset.category_ids or range(len(dataset.names))
        if single:
            return cls(("object",), [list(model_names)], np.zeros(len(dataset.names), np.int64), [ids[0]])
        shared = shared_classes(dataset.names, list(model_names.values()))
        if not shared:
            raise MarinedetError(
                f"The model's classes ({listed(list(model_names.values()))}) and those of {dataset.name} "
                f"({listed(dataset.names)}) share no name. Use single_cls=True to score boxes alone, "
                "or rename classes in a dataset YAML."
            )
        labels = np.full(len(dataset.names), -1)
        labels[list(shared)] = range(len(shared))
        columns = [[list(model_names)[position]] for position in shared.values()]
        return cls(tuple(dataset.names[index] for index in shared), columns, labels, [ids[index] for index in shared])

    def record(self, record: Record) -> Record:
        return record.relabelled(self.labels, keep=self.labels >= 0)

    def candidates(self, candidates: Candidates) -> Candidates:
        scores = np.stack([candidates.scores[:, group].max(axis=1) for group in self.columns], axis=1)
        return Candidates(scores, candidates.boxes)

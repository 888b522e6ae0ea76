"""Which rows a classifier's calibration keeps together."""

import numpy as np

from kernreg._expansion.class_pairs import class_pairs
from kernreg._matrices.kinds import matrix_type
from kernreg._qp.batch import Batch
from kernreg._svm.dataset import Dataset
from kernreg._training.copies import copy_groups
from kernreg._training.folds import Folds, deal, deal_forward


class FewGroups(UserWarning):
    """The groups are too few to calibrate on."""


def calibration_folds(data: Dataset, pairs: Batch, seed: int) -> tuple[Folds, tuple[Warning, ...]]:
    """The user's groups, or else the copies of a row."""
    (classes, codes), groups = data.classes, data.groups
    if groups is None or np.ptp(groups) == 0:
        copies = copy_groups(data.X, codes, matrix_type(data.kernel, data.X).has_samples)
        message = "All rows are of one group, so the probabilities hold only for that group."
        found = () if groups is None else (FewGroups(message),)
        return Folds(deal(codes, seed, copies)), found
    of_row = deal_forward(groups) if data.in_time else deal(codes, seed, groups)
    folds = Folds(of_row, forward=data.in_time, is_strict=True)
    is_tested = folds.evidence(pairs, codes)[1]
    if is_tested.all():
        return folds, ()
    first, second = (
        classes.tolist()[side[is_tested.argmin()]] for side in class_pairs(len(classes))
    )
    unit = "period" if data.in_time else "group"
    message = (
        f"The probabilities of {np.sum(~is_tested)} of {len(pairs)} pairs of classes, such as "
        f"{first!r} and {second!r}, are just their shares of the rows. A class needs rows in "
        f"several {unit}s, so that a model can be tested on a {unit} that it has not seen."
    )
    return folds, (FewGroups(message),)

"""The organ head, fitted anew with more weight on the small bowel that passes for another organ.

Half the colon frames show little but stool, so a plain fit learns that stool is colon. It also learns that pink
is stomach, which puts the pylorus late.
"""

import numpy as np

from villus.labels import LabelTable
from villus.models import Floats, Head, Model, embed_stills
from villus.teaching.regression import balance, fit_head, soft_targets

STOOL_WEIGHT, PINK_WEIGHT = 4, 10
PENALTY = 0.1  # For each frame.


def organ_features(model: Model, table: LabelTable) -> tuple[LabelTable, Floats]:
    table = table.take(table.tasks["organ"].known)
    return table, embed_stills(model, table.files()).astype(np.float32)


def fit_organs(model: Model, table: LabelTable, features: Floats) -> Head:
    organ, motility = table.tasks["organ"], table.tasks["motility"]
    scores, place = model.score(features), motility.classes.index("turbid")
    turbid = np.where(motility.known, motility.values[:, place] == 1, scores["motility"][:, place] > 0.5)
    pink = scores["organ"].argmax(axis=1) == organ.classes.index("stomach")
    bowel = organ.values[:, organ.classes.index("small_bowel")] == 1
    hard = np.select([pink[bowel], turbid[bowel]], [PINK_WEIGHT, STOOL_WEIGHT], 1)
    targets = soft_targets(organ)
    weights = balance(targets, False)
    weights[bowel] *= (hard / hard.mean())[:, None]
    return fit_head(features, targets, weights, multi_label=False, penalty=PENALTY * len(table))

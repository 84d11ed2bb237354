"""Read the preprocessing records of released model formats."""

from dataclasses import replace
from typing import Any

import numpy as np

from omitype.preprocessing.correction.steps import LevelCorrection, LevelEffects
from omitype.preprocessing.covariates import Covariate
from omitype.preprocessing.scale_detection import DataType
from omitype.preprocessing.standardization import Standardization
from omitype.preprocessing.step import CovariateStep, Step
from omitype.preprocessing.steps.depth import DepthNormalization
from omitype.preprocessing.steps.logarithm import Logarithm
from omitype.preprocessing.steps.offset import OffsetNormalization
from omitype.preprocessing.steps.winsorization import Winsorization
from omitype.preprocessing.transform import Transform
from omitype.storage.serialization import register_migration

_DATA_TYPES: dict[str, DataType] = {"counts": "counts", "discrete": "ordinal"}


@register_migration("Transform")
def migrate_transform(**fields: Any) -> Transform:
    """Convert a transform of model format 1, which lacks the name of its batch column: see `set_batch_column`."""
    normalization, centers, scales = fields["levelling"], fields["centre"], fields["factor"]
    steps: list[Step] = []
    if normalization in ("ratios", "total"):
        steps.append(DepthNormalization(fields["reference"], fields["reach"] if normalization == "ratios" else None))
    if fields["pseudocount"] is not None:
        steps.append(Logarithm(fields["pseudocount"]))
    if normalization == "offset":
        steps.append(OffsetNormalization(fields["reference"], fields["reach"]))
    steps.append(Winsorization(fields["low"], fields["high"]))
    if fields["batches"]:
        ratios = np.divide(scales[:-1], scales[-1], out=np.zeros_like(scales[:-1]), where=scales[-1] > 0)
        effects = LevelEffects(centers[-1] - centers[:-1] * ratios, ratios)
        steps.append(LevelCorrection(Covariate("", fields["batches"]), effects))
    has_unit_variance = bool(np.median(fields["spread"]) == 1)
    standardization = Standardization(centers[-1], scales[-1], fields["spread"], fields["kept"], has_unit_variance)
    preset = fields["treatment"]
    return Transform(preset, _DATA_TYPES.get(preset, "continuous"), fields["features"], tuple(steps), standardization)


def set_batch_column(transform: Transform, column: str | None) -> Transform:
    """Complete a migrated transform with the batch column, which model format 1 stores in the predictor."""
    steps = (
        replace(step, covariate=replace(step.covariate, column=column))
        if column and isinstance(step, CovariateStep)
        else step
        for step in transform.steps
    )
    return replace(transform, steps=tuple(steps))

"""Name the subtypes with the worst and the best survival, only where the data support it."""

from typing import Any, NamedTuple

from omitype.assess.assessment import Assessment
from omitype.assess.permutation import ALPHA

# A subtype with fewer expected events has too noisy a ratio to be called the best or the worst.
MIN_EXPECTED_EVENTS = 1.0


class PrognosisContrast(NamedTuple):
    worse: Any
    better: Any
    is_extreme: bool  # whether no other subtype has a higher or a lower ratio of observed to expected events


def find_prognosis_contrast(assessment: Assessment) -> PrognosisContrast | None:
    """Return the pair that is farthest apart in observed over expected events, among the pairs that differ."""
    if assessment.survival is None or assessment.survival["p_value"] >= ALPHA:
        return None
    table = assessment.tables["survival"]
    ratios = table["events"] / table["expected_events"].clip(1e-9)
    if len(table) == 2:
        return PrognosisContrast(ratios.idxmax(), ratios.idxmin(), True)
    if "survival_pairs" not in assessment.tables:
        return None
    significant = assessment.select_significant("survival_pairs")
    pairs = [
        (subtype, other) if risk_ratio > 1 else (other, subtype)
        for subtype, other, risk_ratio in significant[["subtype", "other", "risk_ratio"]].itertuples(index=False)
    ]
    if not pairs:
        return None
    worse, better = max(pairs, key=lambda pair: ratios.loc[pair[0]] - ratios.loc[pair[1]])
    ranked = ratios[(table["expected_events"] >= MIN_EXPECTED_EVENTS) | table.index.isin([worse, better])]
    return PrognosisContrast(worse, better, (worse, better) == (ranked.idxmax(), ranked.idxmin()))

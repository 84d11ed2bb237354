"""Agreement between two classifications."""

import numpy as np
import pandas as pd
from scipy.special import entr

from omitype.assess.subtypes import align_codes, as_subtypes, count_code_pairs
from omitype.clinical.categories import as_categories
from omitype.numeric.metrics import compute_adjusted_rand_index


def cross_table(labels: pd.Series, known: pd.Series) -> pd.DataFrame:
    """Count the samples in each pair of subtype and known class.

    Parameters
    ----------
    labels, known : Series
        Two classifications by sample id. Only the samples that have both are counted.

    Returns
    -------
    DataFrame of shape (n_subtypes, n_classes)

    Examples
    --------
    >>> import pandas as pd
    >>> from omitype import assess
    >>> assess.cross_table(pd.Series([1, 1, 2]), pd.Series(["a", "a", "b"])).to_numpy().tolist()
    [[2, 0], [0, 1]]
    """
    subtypes, classes = as_subtypes(labels), as_categories(known)
    rows, columns = subtypes.cat.categories.rename("subtype"), classes.cat.categories.rename(known.name)
    counts = count_code_pairs(*_align_pair(subtypes, classes), (len(rows), len(columns)))
    return pd.DataFrame(counts, rows, columns).loc[:, counts.any(axis=0)]


def agreement(labels: pd.Series, known: pd.Series) -> pd.Series:
    """Measure the agreement of two classifications.

    Parameters
    ----------
    labels, known : Series
        Two classifications by sample id.

    Returns
    -------
    Series
        ``n``, the number of samples that have both; ``ari``, the adjusted Rand index; and ``nmi``, the mutual
        information divided by the mean entropy. Without shared samples, both scores are NaN.

    Examples
    --------
    >>> import pandas as pd
    >>> from omitype import assess
    >>> assess.agreement(pd.Series([1, 1, 2]), pd.Series(["a", "a", "b"])).round(6).to_dict()
    {'n': 3.0, 'ari': 1.0, 'nmi': 1.0}
    """
    return pd.Series(score_agreement(*_align_pair(as_subtypes(labels), as_categories(known))))


def score_agreement(first_codes: np.ndarray, second_codes: np.ndarray) -> dict[str, float]:
    is_complete = (first_codes >= 0) & (second_codes >= 0)
    first, second = first_codes[is_complete], second_codes[is_complete]
    if not len(first):
        return {"n": 0, "ari": np.nan, "nmi": np.nan}
    joint = count_code_pairs(first, second, (int(first.max()) + 1, int(second.max()) + 1)) / len(first)
    marginal_entropy = entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum()
    nmi = max(2 - 2 * entr(joint).sum() / marginal_entropy, 0) if marginal_entropy > 1e-12 else 1.0
    return {"n": len(first), "ari": float(compute_adjusted_rand_index(first, second)), "nmi": nmi}


def _align_pair(first: pd.Series, second: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    samples = min(first.index, second.index, key=len)
    return align_codes(first, samples), align_codes(second, samples)

"""Feature ids that differ only by an annotation version or a probe design."""

import pandas as pd

# Ensembl and RefSeq versions (ENSG00000141510.18), and EPIC v2 probe designs (cg00000029_TC21).
_VERSIONED_ID = r"^(?:((?:ENS[A-Z]*[GTP]\d{6,}|[NX][MRP]_\d+))\.\d+|((?:cg|rs|ch\.)[\w.]+?)_[TB][CO]\d\d+)$"


def strip_feature_versions(features: pd.Index) -> pd.Index:
    """Return the ids without version or design suffix. Replicate probes then share an id."""
    return features.astype(str).str.replace(_VERSIONED_ID, r"\1\2", regex=True)

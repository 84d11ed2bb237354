"""Take omics from AnnData and MuData objects, and write results back. Neither library is imported."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omitype.data.sample_ids import get_indices
from omitype.exceptions import InputError
from omitype.formatting import format_examples
from omitype.storage.anndata_elements import open_element

EMBEDDING_KEY = "X_omitype"
_SYMBOL_COLUMNS = ("gene_symbols", "gene_symbol", "symbol", "gene_name", "feature_name", "hugo_symbol")


def is_annotated(data: object) -> bool:
    """Return whether `data` is an AnnData or MuData object."""
    return hasattr(data, "obs_names") and hasattr(data, "var_names")


def get_modalities(data: Any) -> dict[str, Any]:
    """Return the AnnData objects of a MuData object by name, or an AnnData object as "omic"."""
    return dict(data.mod) if hasattr(data, "mod") else {"omic": data}


def merge_obs(data: Any) -> pd.DataFrame:
    """Return a copy of `obs`, with its missing columns and values taken from the modalities."""
    obs = data.obs.copy()
    for modality in getattr(data, "mod", {}).values():
        for name, column in modality.obs.reindex(obs.index).items():
            obs[name] = obs[name].astype(object).combine_first(column).infer_objects() if name in obs else column
    return obs


def get_matrix(data: Any, origin: str) -> Any:
    """Return the matrix `X`, which is neither copied nor made dense."""
    if data.isbacked and not data.is_view:
        return open_element(Path(data.filename).absolute(), "X")  # an open file cannot be sent to a worker
    if (matrix := data.X) is None:
        raise InputError(f"{origin}: its X is empty. Set X to the layer that should be used.")
    return matrix


def find_gene_symbols(var: pd.DataFrame) -> pd.Index | None:
    """Return the column of `var` that holds gene symbols, if there is one."""
    name = next((name for name in var if str(name).lower() in _SYMBOL_COLUMNS), None)
    return None if name is None else pd.Index(var[name].astype("string").fillna("").tolist(), dtype=object)


def write_obs(data: Any, labels: Any, key: str = "subtype") -> None:
    """Write subtypes into an AnnData or MuData object, matched by sample id.

    Parameters
    ----------
    data : AnnData or MuData
        Receives the subtypes as the categorical ``obs[key]``. Samples without a label get a missing value.
    labels : pandas.Series or Estimator
        The subtypes by sample id, or the model that was fitted on `data`. A model also writes its joint embedding to
        ``obsm["X_omitype"]``.
    key : str, default="subtype"
        The column of ``obs``.

    Examples
    --------
    >>> import anndata, omitype
    >>> data = anndata.AnnData(omitype.simulate(90, 300)["omic1"].to_frame())
    >>> omitype.write_obs(data, omitype.NEMO(3).fit(data))
    >>> list(data.obs), list(data.obsm)
    (['subtype'], ['X_omitype'])
    """
    model, labels = (None, labels) if isinstance(labels, pd.Series) else (labels, labels.labels_)
    rows = get_indices(labels.index, data.obs_names)
    if (rows < 0).all():
        raise InputError(
            f"None of the labelled samples ({format_examples(labels.index)}) is in obs "
            f"({format_examples(data.obs_names)}). Give the object that the cohort was made from."
        )
    codes, subtypes = pd.factorize(labels, sort=True)
    data.obs[key] = pd.Categorical.from_codes(np.append(codes, -1)[rows], [str(subtype) for subtype in subtypes])
    if model is not None:
        data.obsm[EMBEDDING_KEY] = model.transform(data).reindex(data.obs_names).to_numpy()

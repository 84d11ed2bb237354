"""The cohorts, fits and scores that several experiments share."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from measure import SHARED

import omitype
from omitype import assess

DATA = SHARED / "data"
COHORTS = DATA / "cohorts"
METHODS = {"NEMO": omitype.NEMO, "SMRT": omitype.SMRT, "Consensus": omitype.Consensus}
# Each R package's column in peer-labels/.
PEERS = {"R NEMO": "r_nemo", "R PINSPlus": "r_pinsplus_stage2"}
NEMO_PAPER_CANCERS = tuple(
    f"tcga_{name}" for name in ("laml", "brca", "coad", "gbm", "kirc", "lihc", "lusc", "skcm", "ov", "sarc")
)
CANCERS = NEMO_PAPER_CANCERS + tuple(f"tcga_{name}" for name in ("kich", "lgg", "pcpg", "prad", "read", "thca", "ucs"))
ALPHA = 0.05


@cache
def read_cohort(name: str) -> omitype.Cohort:
    return omitype.read(COHORTS / name)


@cache
def get_labels(name: str, method: str, omic: str | None = None, **params: Any) -> pd.Series:
    """Return a method's labels for a cohort or one of its omics, or the recorded labels of an R package."""
    if method in PEERS:
        return pd.read_csv(DATA / "peer-labels" / f"{name}.csv", index_col=0)[PEERS[method]].dropna()
    cohort = read_cohort(name)
    return METHODS[method](**params).fit_predict({omic: cohort[omic]} if omic else cohort).dropna()


def compute_survival_p_value(name: str, labels: pd.Series, test: str = "p_value") -> float:
    """Return the p-value of the permutation log-rank test by default, and 1 for a single subtype."""
    return assess.headline_survival(labels, read_cohort(name).clinical).get(test, 1.0)


def compute_ari(labels: pd.Series, truth: pd.Series) -> float:
    return assess.agreement(labels, truth)["ari"]


def format_mean(values: Iterable[float]) -> str:
    return f"{np.mean(list(values)):z.2f}"


def format_survival_score(p_values: Iterable[float]) -> str:
    """Format the mean −log10 p."""
    return format_mean(-np.log10(list(p_values)))


def build_table(columns: Mapping[str, Mapping[str, object]], quantity: str = "") -> pd.DataFrame:
    return pd.DataFrame(columns, dtype=object).rename_axis(quantity)

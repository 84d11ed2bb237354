"""The results of all analyses of one labelling."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from omitype.assess.follow_up import FollowUp
from omitype.assess.options import AssessOptions
from omitype.assess.permutation import ALPHA
from omitype.base.result import Result
from omitype.clinical import Clinical
from omitype.exceptions import Diagnostic
from omitype.preprocessing import PreprocessedOmic


@dataclass(eq=False, repr=False)
class Assessment:
    """The results of `assess`.

    Attributes
    ----------
    subtypes : Series of shape (n_samples,)
        The labels as categories, by sample id.
    result : Result
        The evidence that came with the labels, with each omic's ``scores``.
    options : AssessOptions
    clinical : Clinical or None
    prepared : mapping of str to PreprocessedOmic
    seed : int
    sample : Series
        The rows of `subtypes` that the clinical tests use: all, or a stratified sample of a large cohort.
    diagnostics : list of Diagnostic
        The result of `diagnose`.
    tables : dict of str to DataFrame
        Each analysis's table, by the name of its file.
    left_out : dict of str to str
        The reason for each analysis that is absent.
    follow_up : FollowUp or None
        The analyzed times and events.
    headline : dict or None
        The result of `headline_survival`.
    known : dict of str to DataFrame
        The `cross_table` of each known classification.
    embedding : DataFrame or None
        The result of `embed`.
    silhouette : Series or None
        The result of `compute_silhouette`.
    matrices : dict of str to tuple of (str, DataFrame)
        By omic, "similarity" or "connectivity" and that matrix.
    consensus : DataFrame or None
        A sample of the method's consensus matrix.
    pac : float or None
        The result of `compute_pac` for the whole consensus matrix.
    marker_values : dict of str to DataFrame
        By omic, the strongest markers in the samples of the heatmaps.
    oncoprint : DataFrame or None
        The `mutation_matrix` of the enriched and the most frequent genes.
    """

    subtypes: pd.Series
    result: Result
    options: AssessOptions
    clinical: Clinical | None
    prepared: Mapping[str, PreprocessedOmic]
    seed: int
    sample: pd.Series
    diagnostics: list[Diagnostic] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    follow_up: FollowUp | None = None
    headline: dict[str, Any] | None = None
    known: dict[str, pd.DataFrame] = field(default_factory=dict)
    embedding: pd.DataFrame | None = None
    silhouette: pd.Series | None = None
    matrices: dict[str, tuple[str, pd.DataFrame]] = field(default_factory=dict)
    consensus: pd.DataFrame | None = None
    pac: float | None = None
    marker_values: dict[str, pd.DataFrame] = field(default_factory=dict)
    oncoprint: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"<Assessment of {len(self.subtypes):,} samples: {', '.join(self.tables) or 'no tables'}>"

    @property
    def warnings(self) -> list[str]:
        """The messages of the warnings among `diagnostics`."""
        return [diagnostic.message for diagnostic in self.diagnostics if diagnostic.severity == "warning"]

    @property
    def survival(self) -> dict[str, Any] | None:
        """The result of `logrank_test`, or None if there was nothing to compare."""
        return self.headline if self.headline and "n_permutations" in self.headline else None

    def select_significant(self, name: str) -> pd.DataFrame:
        """Select the rows of a table that are significant at 5% after its correction for multiple tests.

        Parameters
        ----------
        name : str
            A key of `tables`.

        Returns
        -------
        DataFrame
            The significant rows.
        """
        table = self.tables[name]
        return table[table["p_adjusted" if "p_adjusted" in table else "q_value"] < ALPHA]

    def summary(self) -> dict[str, Any]:
        """Summarize the main findings.

        Returns
        -------
        dict
            JSON values, which are merged into ``summary.json``.
        """
        summary: dict[str, Any] = {"left_out": self.left_out}
        for name in ("cox", "proportional_hazards", "treatment"):
            if name in self.tables:
                summary[name] = self.tables[name].attrs
        for name in ("known", "c_index"):
            if name in self.tables:
                summary[name] = json.loads(self.tables[name].to_json(orient="index"))
        if (means := self.tables.get("restricted_mean")) is not None:
            summary["restricted_mean"] = means.attrs | {"subtypes": json.loads(means.to_json(orient="index"))}
        if "clinical_tests" in self.tables:
            enriched = self.select_significant("clinical_tests")["variable"].tolist()
            summary["clinical_tests"] = {"n_tested": len(self.tables["clinical_tests"]), "enriched": enriched}
        for name, column in (("mutations", "gene"), ("pathways", "gene_set")):
            if name in self.tables:
                summary[name] = {"enriched": self.select_significant(name)[column].unique().tolist()}
        if self.silhouette is not None:
            summary["silhouette"] = float(self.silhouette.mean())
        if self.pac is not None:
            summary["pac"] = self.pac
        return summary

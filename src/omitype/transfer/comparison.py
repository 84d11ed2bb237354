"""Compare the subtypes that each method finds, and those of other tools."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from omitype import assess
from omitype.assess import AssessOptions
from omitype.base.estimator import Estimator
from omitype.base.fit_sample import load_fit_sample
from omitype.base.result import Result
from omitype.data import Cohort, as_cohort
from omitype.data.sample_ids import draw_indices
from omitype.exceptions import Diagnostic, InputError
from omitype.methods import DEFAULT_METHOD, METHODS
from omitype.runtime import progress
from omitype.transfer.options import CompareOptions

REFIT_COUNT = 3
REFIT_FRACTION = 0.8
MAX_REFIT_SAMPLES = 1_000


@dataclass(frozen=True, eq=False)
class Comparison:
    """Several labellings of one cohort, side by side. They are in a fixed order, and none is ranked.

    Attributes
    ----------
    labels : pandas.DataFrame of shape (n_samples, n_labellings)
    table : pandas.DataFrame
        By labelling: ``n_samples``, ``n_clusters``, ``stability``, ``silhouette``, ``mean_agreement`` with the others,
        and ``survival_p_value``. Other tools cannot be refitted, so they have no stability.
    agreement : pandas.DataFrame of shape (n_labellings, n_labellings)
        The adjusted Rand index of each pair.
    model : Estimator
        The fitted default method, in whose principal components every silhouette is measured.
    diagnostics : tuple of Diagnostic
    """

    labels: pd.DataFrame
    table: pd.DataFrame
    agreement: pd.DataFrame
    model: Estimator
    diagnostics: tuple[Diagnostic, ...]

    def summarize(self) -> dict[str, Any]:
        """Return the entries of summary.json."""
        return {"comparison": self.table.to_dict("index"), "agreement": self.agreement.to_dict("index")}


def compare_methods(
    cohort: Any,
    labels: Mapping[str, pd.Series] | None = None,
    settings: CompareOptions | None = None,
    options: AssessOptions | None = None,
) -> Comparison:
    """Fit every method with the same preprocessing, and compare their subtypes and those of other tools.

    Parameters
    ----------
    cohort : Cohort, or anything that it takes
        The omics, and survival if there is any.
    labels : mapping of str to pandas.Series, optional
        Other tools' subtypes by sample id, by the name to show.
    settings : CompareOptions, optional
        The preprocessing, the number of subtypes and the seed.
    options : AssessOptions, optional
        Select the survival endpoint and the horizon.

    Returns
    -------
    Comparison
        The labellings, with their agreement, stability, silhouette and survival.
    """
    cohort, settings, options = as_cohort(cohort), settings or CompareOptions(), options or AssessOptions()
    options.check(cohort.clinical)
    if reserved_names := sorted((labels or {}).keys() & METHODS.keys()):
        raise InputError(f"`labels` has the name of the method {reserved_names[0]!r}. Rename it.", parameter="labels")
    default_model = METHODS[DEFAULT_METHOD](**vars(settings)).fit(cohort)
    results, diagnostics = {DEFAULT_METHOD: default_model.result_}, list(default_model.result_.diagnostics)
    for name in [name for name in METHODS if name != DEFAULT_METHOD]:
        try:
            with progress.track_stage(f"Fitting {name}"):
                results[name] = METHODS[name](**vars(settings)).fit(cohort).result_
        except InputError as error:
            diagnostics.append(Diagnostic("method_skipped", "warning", f"{name} is left out: {error}"))
    labellings = {name: result.labels.dropna() for name, result in results.items()} | dict(labels or {})

    agreement = pd.DataFrame(np.eye(len(labellings)), list(labellings), list(labellings))
    for first, second in combinations(labellings, 2):
        ari = assess.agreement(labellings[first], labellings[second])["ari"]
        agreement.loc[first, second] = agreement.loc[second, first] = ari
    rows = {
        name: _assess_labelling(labelling, cohort, default_model.result_, options, settings.random_state)
        for name, labelling in labellings.items()
    }
    table = pd.DataFrame.from_dict(rows, "index").rename_axis("labelling")
    table.insert(2, "stability", _estimate_stability(cohort, {name: labellings[name] for name in results}, settings))
    table.insert(4, "mean_agreement", agreement.mask(np.eye(len(agreement), dtype=bool)).mean())
    columns = {name: labelling.astype("category").reindex(cohort.samples) for name, labelling in labellings.items()}
    return Comparison(pd.DataFrame(columns), table, agreement, default_model, tuple(diagnostics))


def _assess_labelling(
    labels: pd.Series, cohort: Cohort, reference: Result, options: AssessOptions, seed: int
) -> dict[str, float]:
    has_subtypes = labels.nunique() > 1
    survival = assess.headline_survival(labels, cohort.clinical, options, seed) if has_subtypes else None
    return {
        "n_samples": len(labels),
        "n_clusters": labels.nunique(),
        "silhouette": assess.compute_silhouette(labels, reference.scores, seed=seed).mean() if has_subtypes else np.nan,
        "survival_p_value": survival["p_value"] if survival else np.nan,
    }


def _estimate_stability(cohort: Cohort, labellings: Mapping[str, pd.Series], settings: CompareOptions) -> pd.Series:
    """Return each method's mean adjusted Rand index between its labels and its refits on the same subsamples."""
    rng, scores = np.random.default_rng(settings.random_state), []
    size = min(round(REFIT_FRACTION * len(cohort.samples)), MAX_REFIT_SAMPLES)
    with progress.track_stage("Refitting on subsamples") as advance:
        for index in range(REFIT_COUNT):
            subsample = load_fit_sample(cohort, cohort.samples[draw_indices(cohort.samples, size, rng)])
            scores.append({name: _score_refit(name, subsample, labellings[name], settings) for name in labellings})
            advance((index + 1) / REFIT_COUNT)
    return pd.DataFrame(scores).mean()


def _score_refit(method: str, subsample: Cohort, labels: pd.Series, settings: CompareOptions) -> float:
    try:
        refitted_labels = METHODS[method](**vars(settings)).fit_predict(subsample)
    except InputError:  # the subsample is too small or its omics are disconnected
        return np.nan
    return assess.agreement(refitted_labels, labels)["ari"]

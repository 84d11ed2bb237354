"""Test whether a model's subtypes replicate in another cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from omitype import assess
from omitype.assess import AssessOptions
from omitype.assess.permutation import ALPHA, adjust_holm
from omitype.base.adaptation.adapted_omic import AdaptedOmic
from omitype.base.estimator import Estimator
from omitype.base.predictor import Prediction
from omitype.base.result import Result
from omitype.base.validation import check_seed
from omitype.data import Cohort, as_cohort
from omitype.data.sample_ids import draw_indices
from omitype.exceptions import Diagnostic, InputError
from omitype.methods import DEFAULT_METHOD, get_method
from omitype.runtime import blockwise, memory_budget, progress
from omitype.transfer.in_group import MIN_SUBTYPE_SIZE, evaluate_separation
from omitype.transfer.markers import MarkerSample, compare_marker_effects, compute_best_agreement
from omitype.transfer.survival import SurvivalData, evaluate_direction

MIN_MARKER_AGREEMENT = 0.5
MIN_SAMPLES = 20
MAX_TESTED_SAMPLES = 5_000
MAX_CLUSTERED_SAMPLES = 1_000
MAX_MARKERS = 500
MIN_SIMULATIONS = 199
# The smallest possible p-value is this many times below the level of Holm's first step.
P_VALUE_HEADROOM = 2


@dataclass(frozen=True, eq=False)
class Validation:
    """The evidence that each subtype replicates.

    Attributes
    ----------
    prediction : Prediction
        The labels of the new cohort.
    replication : pandas.DataFrame
        By subtype: ``n_samples``, ``replicated``, the Holm-adjusted ``p_value`` of its ``in_group_proportion``,
        ``null_in_group_proportion``, ``marker_agreement``, ``clustering_jaccard``, and ``discovery_fraction``.
    effects : pandas.DataFrame
        The ``discovery`` and the ``validation`` effect of each ``subtype``, ``omic`` and ``feature``.
    fresh_labels : pandas.Series or None
        A clustering of the new cohort that does not use the model.
    survival : dict or None
        The log-rank test in the new cohort, with ``same_direction`` and ``trend_p_value`` if the model has survival.
    follow_up : dict of str to SurvivalData
        Under ``"discovery"`` and ``"validation"``, for the cohorts that have survival.
    diagnostics : tuple of Diagnostic
    """

    prediction: Prediction
    replication: pd.DataFrame
    effects: pd.DataFrame
    fresh_labels: pd.Series | None
    survival: dict[str, Any] | None
    follow_up: Mapping[str, SurvivalData]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def labels(self) -> pd.Series:
        """The subtypes of the new cohort, with all of the model's as categories."""
        return _convert_to_categorical(self.prediction, self.replication.index)

    def summarize(self) -> dict[str, Any]:
        """Return the entries of summary.json."""
        fresh_clustering = None
        if self.fresh_labels is not None:
            agreement = assess.agreement(self.fresh_labels, self.labels)
            fresh_clustering = {"n_clusters": self.fresh_labels.nunique(), "ari": agreement["ari"]}
        replication = self.replication.rename(index=str).to_dict("index")
        return {"replication": replication, "fresh_clustering": fresh_clustering, "survival": self.survival}


def validate_model(model: Estimator, cohort: Any, options: AssessOptions | None = None, seed: int = 0) -> Validation:
    """Label another cohort, and test whether each subtype is present in it.

    A subtype replicates if its samples form a tighter group than the same classifier cuts from one Gaussian
    population with the cohort's covariance, and if its marker effects agree with those at discovery.

    Parameters
    ----------
    model : Estimator
        A fitted, trained or loaded model.
    cohort : Cohort, or anything that it takes
        At least 20 samples that the model was not fitted on.
    options : AssessOptions, optional
        Select the survival endpoint and the horizon.
    seed : int, default=0
        The seed of the simulations.

    Returns
    -------
    Validation
        The labels and the evidence.

    References
    ----------
    Kapp AV, Tibshirani R. Are clusters found in one dataset present in another dataset? Biostatistics 2007;8:9–31.

    Examples
    --------
    >>> import omitype
    >>> from omitype.transfer import validate_model
    >>> model = omitype.NEMO(3).fit(omitype.simulate(90, 300))
    >>> validate_model(model, omitype.simulate(90, 300, seed=1)).replication["replicated"].tolist()
    [True, True, True]
    """
    cohort, options, predictor = as_cohort(cohort), options or AssessOptions(), model._get_predictor()
    check_seed(seed)
    options.check(cohort.clinical)
    if len(subtypes := predictor.subtypes) < 2:
        raise InputError("The model has one subtype, so there is nothing to replicate.")
    if len(cohort.samples) < MIN_SAMPLES:
        raise InputError(f"Validation needs at least {MIN_SAMPLES} samples, got {len(cohort.samples)}. Use predict.")
    prediction, rng = model.assign(cohort), np.random.default_rng(seed)
    labels, diagnostics = _convert_to_categorical(prediction, subtypes), list(prediction.diagnostics)
    omics, samples = _select_tested_data(prediction.adaptation.omics, cohort.samples, rng)
    memory_budget.require_memory(24 * len(samples) * MAX_MARKERS * len(omics), f"Validating {len(samples):,} samples")
    tested_cohort = Cohort({name: cohort[name] for name in omics}, cohort.clinical)
    independent_result = _cluster_independently(
        tested_cohort.subset(samples[:MAX_CLUSTERED_SAMPLES]), seed, diagnostics
    )
    fresh_labels = None if independent_result is None else independent_result.labels.dropna()
    if independent_result is not None and len(novel_samples := _find_novel_samples(independent_result, omics)):
        message = (
            f"{len(novel_samples):,} samples form distinct clusters that resemble no subtype of the model. "
            "They get the nearest subtype, and are left out of the replication tests."
        )
        diagnostics.append(Diagnostic("novel_clusters", "warning", message))
        samples = independent_result.labels.dropna().index.difference(novel_samples, sort=False)
        omics = dict(predictor.adapt(tested_cohort.subset(samples)).omics)
    with progress.track_stage("Testing replication"):
        replication, effects = _evaluate_replication(omics, samples, subtypes, predictor.proportions, rng)
    sizes = labels.value_counts(sort=False).to_numpy()
    replication.insert(0, "n_samples", sizes)
    replication["replicated"] &= sizes >= MIN_SUBTYPE_SIZE

    replication["clustering_jaccard"] = np.nan if fresh_labels is None else _match_clusters(labels, fresh_labels)
    follow_up = {}
    if predictor.survival_counts:
        follow_up["discovery"] = SurvivalData.from_counts(predictor.survival_counts, subtypes)
    if survival := assess.headline_survival(labels, cohort.clinical, options, seed):
        endpoint = options.select_follow_up(cohort.clinical)
        assert endpoint is not None
        follow_up["validation"] = SurvivalData(labels, endpoint.time, endpoint.event, endpoint.name, endpoint.unit)
    if survival and "discovery" in follow_up:
        survival |= evaluate_direction(follow_up["discovery"].count_events(), follow_up["validation"].count_events())
        survival["discovery_endpoint"] = follow_up["discovery"].endpoint
    return Validation(prediction, replication, effects, fresh_labels, survival, follow_up, tuple(diagnostics))


def _convert_to_categorical(prediction: Prediction, subtypes: pd.Index) -> pd.Series:
    return prediction.table["subtype"].astype(pd.CategoricalDtype(subtypes))


def _select_tested_data(
    omics: Mapping[str, AdaptedOmic], samples: pd.Index, rng: np.random.Generator
) -> tuple[dict[str, AdaptedOmic], pd.Index]:
    """Return the combination of omics that has the most information, and a bounded sample that has them all.

    Samples with different omics have differently scaled logits, which would look like clusters.
    """
    samples = samples[draw_indices(samples, MAX_TESTED_SAMPLES, rng)]
    has_omic = np.column_stack([samples.isin(omic.prepared.samples) for omic in omics.values()])
    information = np.array([np.trace(omic.noisy_distribution.build_discriminant().gram) for omic in omics.values()])
    patterns = np.vstack([np.unique(has_omic, axis=0), np.eye(len(omics), dtype=bool)])
    # Well-separated subtypes gain less from another omic than they lose with its missing samples.
    pattern = max(patterns, key=lambda row: has_omic[:, row].all(axis=1).sum() * np.sqrt(information @ row))
    selected = {name: omic for (name, omic), is_used in zip(omics.items(), pattern, strict=True) if is_used}
    return selected, samples[has_omic[:, pattern].all(axis=1)]


def _load_markers(omic: AdaptedOmic, samples: pd.Index) -> tuple[MarkerSample, pd.Index]:
    """Read the features that separate the subtypes best in the training data, most informative first."""
    distribution = omic.noisy_distribution
    separation = distribution.means.var(axis=0) / distribution.within_variances
    columns = np.argsort(-separation, kind="stable")[:MAX_MARKERS]
    prepared = omic.prepared.select(omic.prepared.samples.isin(samples))
    select_columns = partial(np.take, indices=columns, axis=1)
    values = blockwise.map_and_concatenate(select_columns, prepared.by_rows(), f"Loading {prepared.name}")
    distribution = distribution.select_features(columns)
    return MarkerSample(values[prepared.samples.get_indexer(samples)], distribution), prepared.features[columns]


def _evaluate_replication(
    omics: Mapping[str, AdaptedOmic],
    samples: pd.Index,
    subtypes: pd.Index,
    proportions: np.ndarray,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    markers, features = zip(*(_load_markers(omic, samples) for omic in omics.values()), strict=True)
    log_priors = np.log(proportions.clip(1e-12)) / 2
    logits, grams = zip(*(omic.compute_logits(np.arange(omic.values.shape[1])) for omic in markers), strict=True)
    simulation_count = max(MIN_SIMULATIONS, round(P_VALUE_HEADROOM * len(subtypes) / ALPHA) - 1)
    tests = pd.DataFrame(
        evaluate_separation(log_priors + np.sum(logits, axis=0), np.sum(grams, axis=0), code, simulation_count, rng)
        for code in range(len(subtypes))
    )
    effects = compare_marker_effects(list(markers), log_priors)
    p_values = adjust_holm(tests["p_value"].to_numpy())
    is_comparable = ~np.isnan(effects.agreement).all()
    columns = {
        "replicated": (p_values <= ALPHA) & ((effects.agreement >= MIN_MARKER_AGREEMENT) | ~is_comparable),
        "p_value": p_values,
        "in_group_proportion": tests["proportion"].to_numpy(),
        "null_in_group_proportion": tests["null_proportion"].to_numpy(),
        "marker_agreement": effects.agreement,
        "discovery_fraction": proportions,
    }
    keys = [
        (subtype, omic.model_name, feature)
        for subtype in subtypes
        for omic, names in zip(omics.values(), features, strict=True)
        for feature in names
    ]
    effect_table = pd.DataFrame(keys, columns=["subtype", "omic", "feature"])
    effect_table = effect_table.assign(discovery=effects.expected.ravel(), validation=effects.observed.ravel())
    return pd.DataFrame(columns, subtypes), effect_table.dropna()


def _find_novel_samples(independent_result: Result, omics: Mapping[str, AdaptedOmic]) -> pd.Index:
    """Return the samples of distinct clusters that match no subtype, which would blur the boundaries of the others."""
    labels = independent_result.labels.dropna()
    if independent_result.structure is None or independent_result.structure.kind != "distinct":
        return labels.index[:0]
    codes, markers = pd.factorize(labels)[0], [_load_markers(omic, labels.index)[0] for omic in omics.values()]
    is_novel = compute_best_agreement(markers, codes) < MIN_MARKER_AGREEMENT
    has_remainder = np.count_nonzero(~is_novel) >= 2 and np.count_nonzero(~is_novel[codes]) >= MIN_SAMPLES
    return labels.index[is_novel[codes] & has_remainder]


def _cluster_independently(cohort: Cohort, seed: int, diagnostics: list[Diagnostic]) -> Result | None:
    """Cluster a cohort on all of its features, or add the reason why that is impossible."""
    try:
        return get_method(DEFAULT_METHOD)(random_state=seed).fit(cohort).result_
    except InputError as error:
        diagnostics.append(Diagnostic("clustering_skipped", "warning", f"The cohort was not clustered anew: {error}"))
        return None


def _match_clusters(labels: pd.Series, fresh_labels: pd.Series) -> np.ndarray:
    """Return each subtype's largest Jaccard index with a cluster."""
    counts = assess.cross_table(labels, fresh_labels).reindex(labels.cat.categories, fill_value=0).to_numpy()
    unions = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) - counts
    return (counts / np.maximum(unions, 1)).max(axis=1)

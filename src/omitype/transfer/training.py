"""Build a model that reproduces given labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from omitype.assess.subtypes import as_subtypes
from omitype.base import memory, validation
from omitype.base.discovery import SurvivalCounts
from omitype.base.discriminant import LinearClassifier, SubtypeDistribution
from omitype.base.embedding import JointEmbedding
from omitype.base.estimator import Estimator
from omitype.base.fit_sample import load_fit_sample
from omitype.base.fitted_omic import FittedOmic
from omitype.base.outliers import OutlierDetector
from omitype.base.persistence import SavedModel
from omitype.base.predictor import Predictor, count_unnamed_features
from omitype.data import Cohort, as_cohort
from omitype.data.sample_ids import get_indices, merge_ids, sort_ids
from omitype.exceptions import Diagnostic, InputError
from omitype.formatting import format_examples
from omitype.numeric.sampling import sample_stratified
from omitype.options import check_choices, check_integer
from omitype.preprocessing import PreprocessedOmic, apply_fitted_transform, get_preprocess_settings, preprocess_cohort
from omitype.report import escape_formula
from omitype.runtime import memory_budget
from omitype.transfer import screening
from omitype.transfer.cross_validation import SplitFit, collect_predictions, fit_all_features, fit_panel
from omitype.transfer.design import FOLD_COUNT, Design
from omitype.transfer.options import TrainOptions
from omitype.transfer.panel import tabulate_panel_transform

MIN_SAMPLES = 10
# A larger cohort is trained on a stratified sample of this many values, within these numbers of samples.
MAX_TRAINING_VALUES = 15_000_000
TRAINING_SIZE_RANGE = (3_000, 20_000)
MIN_SAMPLED_CLASS_SIZE = 50
MAX_PANEL_SIZE = 1_000
CURVE_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500)
# An accuracy within this many standard errors of the largest class's share may be chance.
MIN_STANDARD_ERRORS = 2


@dataclass(eq=False)
class TrainedModel(Estimator):
    """A model from `train_model`. It predicts and saves as any estimator does, and has no method to fit."""


@dataclass(frozen=True, eq=False)
class Training:
    """A trained model and its cross-validation.

    Attributes
    ----------
    model : Estimator
        It has `predict`, `assign` and `save`.
    panel : pandas.DataFrame
        A row for each feature of the classifier, most informative first: its ``omic`` and ``feature``, and its
        ``weight_<subtype>`` and ``intercept_<subtype>``. A panel also has the parameters of its preprocessing.
    predictions : pandas.DataFrame
        Each training sample's given ``label``, and the ``subtype`` from the fold that did not train on it.
    curve : pandas.DataFrame
        The cross-validated ``accuracy`` and its ``standard_error``, by ``n_features``. The last row has all features.
    prepared : dict of str to PreprocessedOmic
        The training samples after preprocessing.
    diagnostics : tuple of Diagnostic
    """

    model: Estimator
    panel: pd.DataFrame
    predictions: pd.DataFrame
    curve: pd.DataFrame
    prepared: Mapping[str, PreprocessedOmic]
    diagnostics: tuple[Diagnostic, ...]

    def write_panel(self, path: str | PathLike[str]) -> None:
        """Write `panel` as CSV, with text that a spreadsheet would evaluate escaped."""
        self.panel.map(escape_formula).to_csv(path, index=False, lineterminator="\n")

    def summarize(self) -> dict[str, Any]:
        """Return the ``cross_validation`` entry of summary.json."""
        predictions = self.predictions.dropna()
        is_correct = predictions["label"] == predictions["subtype"]
        recalls = is_correct.groupby(predictions["label"], observed=True).mean()
        return {
            "accuracy": is_correct.mean(),
            "balanced_accuracy": recalls.mean(),
            "all_features_accuracy": self.curve["accuracy"].iloc[-1],
            "majority_accuracy": predictions["label"].value_counts(normalize=True).max(),
            "recall": recalls.rename(str).to_dict(),
            "n_samples": len(predictions),
            "n_folds": FOLD_COUNT,
            "curve": self.curve.reset_index().to_dict("records"),
        }


def train_model(cohort: Any, labels: pd.Series, options: TrainOptions | None = None) -> Training:
    """Train and cross-validate a classifier of given labels, on all features or on a panel.

    Parameters
    ----------
    cohort : Cohort, or anything that it takes
        The omics.
    labels : pandas.Series
        The subtype by sample id. Samples without one are not used.
    options : TrainOptions, optional
        The panel size, the preprocessing and the seed.

    Returns
    -------
    Training
        The model, its panel and its accuracy.

    Examples
    --------
    >>> import omitype
    >>> from omitype.transfer import TrainOptions, train_model
    >>> cohort = omitype.simulate(90, 300)
    >>> training = train_model(cohort, cohort.clinical.table["label"], TrainOptions(panel_size=20))
    >>> len(training.panel), round(float(training.summarize()["accuracy"]), 1)
    (20, 1.0)
    """
    cohort, options = as_cohort(cohort), options or TrainOptions()
    check_choices(options)
    validation.check_seed(seed := options.random_state)
    codes, subtypes = _draw_training_labels(cohort, labels, seed)
    sample_bytes = memory.estimate_fit_memory(cohort.subset(codes.index), Estimator.rank, 0)
    with memory_budget.reserve_memory(sample_bytes, f"Training on {len(codes):,} samples"):
        prepared = preprocess_cohort(load_fit_sample(cohort, codes.index), options, seed=seed)
        codes = codes[codes.index.isin(merge_ids([omic.samples for omic in prepared.values()]))]
        if codes.nunique() < len(subtypes):
            absent = format_examples(subtypes.delete(codes.unique()))
            raise InputError(f"No sample with the label {absent} has usable values. Remove that label.")
        panel_sizes = _list_panel_sizes(options.panel_size, sum(len(omic.features) for omic in prepared.values()))
        design = Design.build(prepared, codes, max(panel_sizes, default=0), seed)
        fits_by_size = _fit_all_sizes(design, panel_sizes, seed)
        predicted_codes = {size: collect_predictions(design, fits) for size, fits in fits_by_size.items()}
        curve = _tabulate_accuracy(design, predicted_codes)
        size = options.panel_size or 0
        fit, accuracy = fits_by_size[size][-1], float(curve["accuracy"].iloc[list(fits_by_size).index(size)])
        predictor = _build_predictor(cohort, design, fit, subtypes, accuracy, seed)
    settings = get_preprocess_settings(options) | {"random_state": seed}
    columns = {"label": design.codes, "subtype": predicted_codes[size]}
    predictions = pd.DataFrame({key: pd.Categorical.from_codes(columns[key], subtypes) for key in columns}, codes.index)
    diagnostics = [diagnostic for omic in prepared.values() for diagnostic in omic.diagnostics]
    return Training(
        TrainedModel._restore_model(SavedModel("trainedmodel", settings, predictor)),
        _tabulate_panel(design, fit, subtypes),
        predictions,
        curve,
        prepared,
        (*diagnostics, *_diagnose_training(predictions, accuracy)),
    )


def _draw_training_labels(cohort: Cohort, labels: pd.Series, seed: int) -> tuple[pd.Series, pd.Index]:
    """Return the class codes of a bounded sample, sorted by id so that row order has no effect, and the classes."""
    indices = get_indices(cohort.samples, labels.index)
    labels = as_subtypes(labels[indices >= 0].set_axis(cohort.samples[indices[indices >= 0]]))
    labels = labels.cat.remove_unused_categories()
    if len(labels) < MIN_SAMPLES or len(labels.cat.categories) < 2:
        raise InputError(
            f"Training needs at least {MIN_SAMPLES} labelled samples of at least 2 subtypes, got {len(labels):,} of "
            f"{len(labels.cat.categories)}. Check that the labels have the ids {format_examples(cohort.samples)}."
        )
    feature_count = sum(omic.shape[1] for omic in cohort.values())
    size = int(np.clip(MAX_TRAINING_VALUES // feature_count, *TRAINING_SIZE_RANGE))
    codes = labels.cat.codes.astype(np.intp)
    codes = codes if isinstance(codes.index, pd.RangeIndex) and len(codes) > size else codes[sort_ids(codes.index)]
    rows = sample_stratified(codes.to_numpy(), size, MIN_SAMPLED_CLASS_SIZE, np.random.default_rng(seed))
    return codes.iloc[rows], labels.cat.categories


def _list_panel_sizes(panel_size: int | None, feature_count: int) -> list[int]:
    if panel_size is None:
        return []
    context = f" for {feature_count:,} usable features"
    check_integer("panel_size", panel_size, 1, min(MAX_PANEL_SIZE, feature_count), context)
    return sorted({panel_size, *(size for size in CURVE_SIZES if size <= min(2 * panel_size, feature_count - 1))})


def _fit_all_sizes(design: Design, panel_sizes: list[int], seed: int) -> dict[int, list[SplitFit]]:
    """Return the fit of each split for each panel size, and last for the size 0, which stands for all features."""
    full_fits, rankings = fit_all_features(design, max(panel_sizes, default=0), seed)
    fits_by_size = {}
    if panel_sizes:
        raw_store = design.load_columns(rankings, is_raw=True)
        for size in panel_sizes:
            fits_by_size[size] = [
                fit_panel(design, split, ranking.take(slice(size)), raw_store, full_fit, seed)
                for split, ranking, full_fit in zip(design.splits, rankings, full_fits, strict=True)
            ]
    return fits_by_size | {0: full_fits}


def _tabulate_accuracy(design: Design, predicted_codes: Mapping[int, np.ndarray]) -> pd.DataFrame:
    feature_count, rows = sum(len(omic.features) for omic in design.omics), []
    for size, predictions in predicted_codes.items():
        is_correct = (predictions == design.codes)[predictions >= 0]
        rows.append((size or feature_count, is_correct.mean(), is_correct.std() / np.sqrt(len(is_correct))))
    return pd.DataFrame(rows, columns=["n_features", "accuracy", "standard_error"]).set_index("n_features")


def _build_predictor(
    cohort: Cohort, design: Design, fit: SplitFit, subtypes: pd.Index, accuracy: float, seed: int
) -> Predictor:
    omics, distributions, intercepts, scores = {}, {}, {}, {}
    for omic_index in np.unique(fit.features.omic_indices).tolist():
        prepared, is_in_omic = design.omics[omic_index], fit.features.omic_indices == omic_index
        name, features = prepared.name, prepared.features[fit.features.feature_indices[is_in_omic]]
        if fit.transforms:
            prepared = apply_fitted_transform(name, prepared.omic, fit.transforms[omic_index], cohort)
        weights = np.zeros((len(prepared.features), design.class_count), np.float32)
        weights[prepared.features.get_indexer(features)] = fit.model.weights[is_in_omic]
        weights /= prepared.standard_deviations.clip(1e-9)[:, None]

        rows, components = design.samples.get_indexer(prepared.samples), prepared.compute_components(seed=seed)
        codes = design.codes[rows]
        detector = OutlierDetector.fit(components.scores, components.squared_norms, codes, design.class_count)
        omics[name] = FittedOmic(prepared.freeze(components), components.basis, detector, weights)
        means = _estimate_class_means(prepared, codes, design.class_count)
        variances = prepared.standard_deviations**2
        distributions[name] = SubtypeDistribution.from_components(
            components, variances, codes, design.class_count, means
        )
        intercepts[name] = tuple(fit.model.intercepts[omic_index].tolist())
        scores[name] = np.sort(rows), components.scores[rows.argsort()]
    numbers, names = np.arange(1, len(subtypes) + 1), tuple(map(str, subtypes))
    return Predictor(
        omics,
        LinearClassifier(intercepts),
        numbers,
        JointEmbedding.fit(scores),
        () if names == tuple(map(str, numbers)) else names,
        count_unnamed_features(cohort),
        distributions,
        SurvivalCounts.from_clinical(cohort.clinical, pd.Series(design.codes, design.samples), len(subtypes)),
        accuracy,
    )


def _estimate_class_means(prepared: PreprocessedOmic, codes: np.ndarray, class_count: int) -> np.ndarray:
    """Return the class means, with those of null features shrunk towards the overall mean."""
    sums, sizes = prepared.compute_group_sums(codes, class_count)[0], np.bincount(codes, minlength=class_count)
    statistics = screening.compute_statistics(sums / prepared.standard_deviations.clip(1e-9), sizes)
    return sums / np.maximum(sizes, 1)[:, None] * screening.compute_weights(statistics, class_count)


def _tabulate_panel(design: Design, fit: SplitFit, subtypes: pd.Index) -> pd.DataFrame:
    tables = []
    for omic_index in np.unique(fit.features.omic_indices).tolist():
        omic, rows = design.omics[omic_index], np.flatnonzero(fit.features.omic_indices == omic_index)
        columns = fit.features.feature_indices[rows]
        table = pd.DataFrame({"omic": omic.name, "feature": omic.features[columns]}, rows)
        if omic.symbols is not None:
            table["symbol"] = omic.symbols[columns]
        if fit.transforms:
            table = table.join(tabulate_panel_transform(fit.transforms[omic_index]).set_axis(rows))
        table[[f"weight_{subtype}" for subtype in subtypes]] = fit.model.weights[rows]
        # Dividing each omic's intercept among its rows makes the score one sum.
        table[[f"intercept_{subtype}" for subtype in subtypes]] = fit.model.intercepts[omic_index] / len(rows)
        tables.append(table)
    order = np.arange(len(fit.model.weights)) if fit.transforms else np.argsort(-np.ptp(fit.model.weights, axis=1))
    return pd.concat(tables).loc[order].reset_index(drop=True)


def _diagnose_training(predictions: pd.DataFrame, accuracy: float) -> list[Diagnostic]:
    sizes, diagnostics = predictions["label"].value_counts(sort=False), []
    if len(small_classes := sizes.index[sizes < FOLD_COUNT]):
        message = f"The subtypes {format_examples(small_classes)} have under {FOLD_COUNT} samples, too few to learn."
        diagnostics.append(Diagnostic("small_subtypes", "warning", message))
    majority = sizes.max() / sizes.sum()
    if accuracy < majority + MIN_STANDARD_ERRORS * np.sqrt(majority * (1 - majority) / sizes.sum()):
        message = (
            f"The cross-validated accuracy, {accuracy:.0%}, is no better than always predicting the largest subtype "
            f"({majority:.0%}). These features do not predict the labels."
        )
        diagnostics.append(Diagnostic("chance_accuracy", "warning", message))
    if unclassified_count := predictions["subtype"].isna().sum():
        message = f"{unclassified_count:,} samples lack the panel's omics, and do not count towards its accuracy."
        diagnostics.append(Diagnostic("samples_lack_panel", "warning", message))
    return diagnostics

"""The base class of every subtyping method."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from omitype.base import memory, validation
from omitype.base.fit_sample import draw_fit_samples
from omitype.base.fitting import FitProcedure
from omitype.base.labeling import preprocess_lazily
from omitype.base.numbering import list_subtype_names, number_by_size, validate_subtype_names
from omitype.base.partition import OmicView, Partition
from omitype.base.persistence import SavedModel, write_model
from omitype.base.predictor import Prediction, Predictor
from omitype.base.result_builder import build_result
from omitype.base.sklearn_api import SklearnProtocol, get_not_fitted_error
from omitype.base.subset import select_subset
from omitype.data import Cohort, as_cohort
from omitype.exceptions import Diagnostic, OmitypeWarning
from omitype.options import check_choices, define_option, parse_assignments
from omitype.preprocessing import PreprocessedOmic, get_preprocess_settings, preprocess_cohort
from omitype.preprocessing.options import PreprocessOptions
from omitype.runtime import cluster, memory_budget
from omitype.runtime.blas import limit_blas_threads
from omitype.storage.paths import PathArgument


@dataclass(eq=False)
class Estimator(SklearnProtocol, PreprocessOptions):
    """A subtyping method with scikit-learn's interface.

    A method is a subclass with ``@dataclass(eq=False, kw_only=True)`` that implements `_fit_partition`. Its fields are
    its parameters, and those from `define_option` are also options of the command and the web app.

    Parameters
    ----------
    n_clusters : int, optional
        The number of subtypes. By default it is chosen from the data.
    preprocess : str or mapping, default="auto"
        The preprocessing preset. A mapping sets one by omic, with ``"*"`` as the default.
    top_features : int or mapping, optional
        Keep only this many of the most variable features.
    batch : str, sequence of str or mapping, default="auto"
        Categorical clinical columns whose shift and scale are removed. Unless it is ``"none"``, the subtypes are also
        audited against the technical columns and sex.
    adjust : str, sequence of str or mapping, optional
        Continuous or categorical clinical columns to regress out.
    subset : mapping, str or sequence of str, optional
        Fit only on the samples with these clinical values, as ``{"stage": ["I", "II"]}`` or ``"stage=I"``.
    subtype_names : mapping, optional
        Names that replace subtype numbers, as ``{1: "Luminal"}``.
    random_state : int or numpy.random.RandomState, default=0
        The seed. A fit is always repeatable, so None is 0.

    Attributes
    ----------
    labels_ : pandas.Series of shape (n_samples,)
        Each sample's subtype, from 1 by descending size. It is missing for a sample without usable values.
    confidence_ : pandas.Series of shape (n_samples,)
        The confidence in that subtype, from 0 to 1.
    n_clusters_ : int
        The number of subtypes.
    result_ : Result
        The labels with all their evidence.
    prepared_ : dict of str to PreprocessedOmic
        Each omic after preprocessing, computed on demand.
    n_features_in_ : int
        The number of features in all omics.
    """

    n_clusters: int | None = define_option(None, "fix the number of subtypes", "K", type=int)
    _: KW_ONLY
    subset: Mapping[str, Any] | Sequence[str] | None = define_option(
        None, "fit on the samples with this clinical value alone; repeatable", "COLUMN=VALUE", multiple=True
    )
    subtype_names: Mapping[Any, str] | Sequence[str] | None = define_option(
        None, "name a subtype, as in 1=Luminal; repeatable", "NUMBER=NAME", multiple=True
    )
    random_state: Any = define_option(0, "the random seed (default: 0)", "S", type=int)

    standardize: ClassVar[bool] = True  # False keeps each feature's variance
    variance_cap_quantile: ClassVar[float] = 1.0  # then, the quantile of the variances at which they are capped
    rank: ClassVar[int] = 50  # the number of principal components of each omic
    max_fit_samples: ClassVar[int] = 20_000  # a larger cohort is fitted on a sample, and then streamed

    def _fit_partition(self, views: Sequence[OmicView], n_samples: int) -> Partition:
        """Cluster the fit sample. The views are sorted by name."""
        raise NotImplementedError(f"{type(self).__name__} can predict, but has no method to fit.")

    def _validate_params(self, cohort: Cohort) -> None:
        """Raise `InputError` for invalid parameters, before any data are read."""

    def _preload_dependencies(self, cohort: Cohort) -> None:
        """Start what can proceed while the data are read."""

    def _estimate_working_memory(self, cohort: Cohort) -> float:
        """Return the bytes that `_fit_partition` needs beside the scores of this fit sample."""
        return 0

    def fit(self, cohort: Any, y: None = None) -> Self:
        """Find the subtypes of a cohort.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            For example a mapping of omics, or one matrix of shape (n_samples, n_features).
        y : None
            Ignored. A method never sees labels or outcomes.

        Returns
        -------
        Estimator
            This estimator, fitted.
        """
        cohort = self._apply_subset(cohort)
        names = validate_subtype_names(parse_assignments("subtype_names", self.subtype_names))
        fit_samples, sample = self._plan_fit(cohort)
        cluster.check_workers(path for omic in cohort.values() if (path := omic.matrix.path))
        job = f"Subtyping {len(cohort.samples):,} samples with {type(self).__name__}"
        with (
            memory_budget.reserve_memory(self._estimate_memory(cohort, sample), job),
            limit_blas_threads(),
            warnings.catch_warnings(),
        ):
            # Some OpenBLAS kernels set this floating-point flag on finite values.
            warnings.filterwarnings("ignore", "invalid value encountered in matmul", RuntimeWarning)
            self._preload_dependencies(sample)
            fit, labels = self._build_procedure().run(cohort, fit_samples)
            numbers = number_by_size(fit.partition.labels, labels.assignments["label"])
            subtype_names = list_subtype_names(names, numbers.max())
            self.predictor_ = Predictor.fit(cohort, fit, numbers, subtype_names)
            self.prepared_ = {view.name: view.prepared for view in fit.views}
            if sample is not cohort:
                self.prepared_ = preprocess_lazily(cohort, fit, labels.empty_rows)
            self.result_ = build_result(
                cohort,
                fit,
                self.prepared_,
                labels.assignments,
                numbers,
                subtype_names,
                method=self.name,
                settings=self._get_settings(),
            )
        self.labels_, self.confidence_ = self.result_.labels, self.result_.confidence
        self.n_clusters_ = int(numbers.max())
        self.n_features_in_ = sum(len(omic.features) for omic in cohort.values())
        return self

    def fit_predict(self, cohort: Any, y: None = None) -> pd.Series:
        """Fit, and return `labels_`.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            The samples to subtype.
        y : None
            Ignored.

        Returns
        -------
        pandas.Series of shape (n_samples,)
            Each sample's subtype, with the index of the input.
        """
        return self.fit(cohort).labels_

    def fit_transform(self, cohort: Any, y: None = None) -> pd.DataFrame:
        """Fit, and return the joint embedding of the same samples.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            The samples to subtype.
        y : None
            Ignored.

        Returns
        -------
        pandas.DataFrame of shape (n_samples, n_components)
            The coordinates, as from `transform`.
        """
        return self.fit(cohort := as_cohort(cohort)).transform(cohort)

    def assign(self, cohort: Any, *, rescale: bool = False) -> Prediction:
        """Label new samples, with their confidence and outlier marks.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            Samples that have any of the model's omics.
        rescale : bool, default=False
            Standardize each omic within the cohort, even if it appears to be on the model's platform.

        Returns
        -------
        Prediction
            Its ``table`` has the columns ``subtype``, ``confidence`` and ``outlier``.
        """
        return self._get_predictor().predict(as_cohort(cohort), rescale)

    def predict(self, cohort: Any, *, rescale: bool = False) -> pd.Series:
        """Label new samples. Diagnostics are emitted as `OmitypeWarning`.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            Samples that have any of the model's omics.
        rescale : bool, default=False
            As in `assign`.

        Returns
        -------
        pandas.Series of shape (n_samples,)
            Each sample's subtype, with the index of the input.
        """
        prediction = self.assign(cohort, rescale=rescale)
        _emit_warnings(prediction.diagnostics)
        return prediction.table["subtype"]

    def predict_proba(self, cohort: Any, *, rescale: bool = False) -> pd.DataFrame:
        """Compute each sample's probability of each subtype.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            Samples that have any of the model's omics.
        rescale : bool, default=False
            As in `assign`.

        Returns
        -------
        pandas.DataFrame of shape (n_samples, n_clusters)
            Rows sum to 1. They are NaN for a sample without usable values.
        """
        probabilities, diagnostics = self._get_predictor().predict_proba(as_cohort(cohort), rescale)
        _emit_warnings(diagnostics)
        return probabilities

    def transform(self, cohort: Any, *, rescale: bool = False) -> pd.DataFrame:
        """Embed samples by the joint principal components of all omics, each scaled to unit variance.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            Samples that have any of the model's omics.
        rescale : bool, default=False
            As in `assign`.

        Returns
        -------
        pandas.DataFrame of shape (n_samples, n_components)
            Up to 20 coordinates. They are NaN for a sample without usable values.
        """
        coordinates, diagnostics = self._get_predictor().transform(as_cohort(cohort), rescale)
        _emit_warnings(diagnostics)
        return coordinates

    def prepare(self, cohort: Cohort) -> dict[str, PreprocessedOmic]:
        """Preprocess the omics as `fit` does before its audit.

        Parameters
        ----------
        cohort : Cohort
            The omics.

        Returns
        -------
        dict of str to PreprocessedOmic
            Each omic with its fitted transform.
        """
        return preprocess_cohort(
            cohort, self, standardize=self.standardize, variance_cap_quantile=self.variance_cap_quantile, seed=self.seed
        )

    def estimate_memory(self, cohort: Any) -> int:
        """Estimate the memory that `fit` needs, without reading any values.

        Parameters
        ----------
        cohort : Cohort, or anything that it takes
            The samples to subtype.

        Returns
        -------
        int
            The bytes beside the interpreter and the blocks in flight.
        """
        cohort = self._apply_subset(cohort)
        return self._estimate_memory(cohort, self._plan_fit(cohort)[1])

    def save(self, path: PathArgument) -> None:
        """Write all that `predict` needs as a Zarr group, which `omitype.load` opens.

        Parameters
        ----------
        path : str or path-like
            A new path, or that of an earlier model.
        """
        write_model(path, SavedModel(self.name, self._get_settings(), self._get_predictor()))

    @classmethod
    def _restore_model(cls, saved: SavedModel) -> Self:
        """Return an estimator that predicts with a saved model."""
        model = cls()
        model.set_params(**{name: value for name, value in saved.settings.items() if name in model.get_params()})
        model.predictor_, model.n_clusters_ = saved.predictor, int(saved.predictor.numbers.max())
        return model

    @property
    def subtypes_(self) -> pd.Index:
        """The subtypes' numbers or names, largest first. A loaded model has them too."""
        return self.predictor_.subtypes

    @property
    def name(self) -> str:
        """The method's name in summaries and saved models."""
        return type(self).__name__.lower()

    @property
    def seed(self) -> int:
        """The integer seed that `random_state` stands for."""
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            return int.from_bytes(copy.deepcopy(self.random_state).bytes(4))
        return 0 if self.random_state is None else self.random_state

    def _get_settings(self) -> dict[str, Any]:
        settings = self.get_params() | {"random_state": self.seed}
        # JSON has only strings as keys.
        return {
            name: {str(key): value[key] for key in value} if isinstance(value, Mapping) else value
            for name, value in settings.items()
        }

    def _get_predictor(self) -> Predictor:
        if not hasattr(self, "predictor_"):
            raise get_not_fitted_error()(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.predictor_

    def _apply_subset(self, cohort: Any) -> Cohort:
        return select_subset(as_cohort(cohort), parse_assignments("subset", self.subset))

    def _plan_fit(self, cohort: Cohort) -> tuple[pd.Index, Cohort]:
        """Validate the job, and return the ids and the lazy cohort of its fit sample."""
        check_choices(self)
        validation.check_seed(self.seed)
        validation.check_sizes(cohort, len(cohort.samples), self.n_clusters)
        fit_samples = draw_fit_samples(cohort, self.max_fit_samples, self.seed, self)
        sample = cohort if len(fit_samples) == len(cohort.samples) else cohort.subset(fit_samples)
        validation.check_connected(sample)
        self._validate_params(sample)
        return fit_samples, sample

    def _estimate_memory(self, cohort: Cohort, sample: Cohort) -> int:
        fit_bytes = memory.estimate_fit_memory(sample, self.rank, self._estimate_working_memory(sample))
        return fit_bytes + memory.estimate_labeling_memory(cohort)

    def _build_procedure(self) -> FitProcedure:
        scaling = [
            self.standardize,
            self.variance_cap_quantile,
            self.rank,
            self.max_fit_samples,
            self.seed,
            self.subset,
        ]
        return FitProcedure(
            self,
            self.prepare,
            self._fit_partition,
            self.n_clusters,
            self.rank,
            self.seed,
            projection_settings=[get_preprocess_settings(self), scaling],
            clustering_settings=[self.name, self._get_settings() | {"subtype_names": None}],
        )


def _emit_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        if diagnostic.severity == "warning":
            warnings.warn(diagnostic.message, OmitypeWarning, stacklevel=3)

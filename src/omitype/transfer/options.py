"""The options of training and of comparing methods."""

from dataclasses import dataclass

from omitype.options import define_option
from omitype.preprocessing.options import PreprocessOptions


@dataclass(eq=False, kw_only=True)
class TrainOptions(PreprocessOptions):
    """The parameters of `train_model`.

    Parameters
    ----------
    preprocess : str or mapping, default="auto"
        The preprocessing preset. A mapping sets one by omic, with ``"*"`` as the default.
    top_features : int or mapping, optional
        Keep only this many of the most variable features.
    batch : str, sequence of str or mapping, default="auto"
        Categorical clinical columns whose shift and scale are removed. Unless it is ``"none"``, the subtypes are also
        audited against the technical columns and sex.
    adjust : str, sequence of str or mapping, optional
        Continuous or categorical clinical columns to regress out.
    panel_size : int, optional
        Select this many features. By default the classifier may use all.
    random_state : int, default=0
        The seed of the folds.
    """

    panel_size: int | None = define_option(None, "select a panel of N features", "N", type=int)
    random_state: int = define_option(0, "the random seed (default: 0)", "S", type=int)


@dataclass(eq=False, kw_only=True)
class CompareOptions(PreprocessOptions):
    """The parameters of `compare_methods`.

    Parameters
    ----------
    preprocess : str or mapping, default="auto"
        The preprocessing preset. A mapping sets one by omic, with ``"*"`` as the default.
    top_features : int or mapping, optional
        Keep only this many of the most variable features.
    batch : str, sequence of str or mapping, default="auto"
        Categorical clinical columns whose shift and scale are removed. Unless it is ``"none"``, the subtypes are also
        audited against the technical columns and sex.
    adjust : str, sequence of str or mapping, optional
        Continuous or categorical clinical columns to regress out.
    n_clusters : int, optional
        The number of subtypes of every method. By default each chooses its own.
    random_state : int, default=0
        The seed of the methods and of the subsamples.
    """

    n_clusters: int | None = define_option(None, "fix the number of subtypes", "K", type=int)
    random_state: int = define_option(0, "the random seed (default: 0)", "S", type=int)

"""The subtyping methods by name."""

from omitype.base.estimator import Estimator
from omitype.base.persistence import read_model
from omitype.exceptions import InputError
from omitype.registry import Registry
from omitype.storage.paths import PathArgument

DEFAULT_METHOD = "consensus"
METHODS = Registry[type[Estimator]](
    {
        "consensus": "omitype.methods.consensus:Consensus",
        "nemo": "omitype.methods.nemo:NEMO",
        "smrt": "omitype.methods.perturbation:SMRT",
        "pins": "omitype.methods.perturbation:PINS",
    }
)


def get_method(name: str) -> type[Estimator]:
    """Return the estimator class that is registered as `name`."""
    if name not in METHODS:
        raise InputError(f"`method` must be one of {', '.join(METHODS)}, got {name!r}.", parameter="method")
    return METHODS[name]


def load(path: PathArgument) -> Estimator:
    """Open a saved model.

    Parameters
    ----------
    path : str or path-like
        A ``model.zarr``, the output directory of a run, or a zip archive of either.

    Returns
    -------
    Estimator
        It can predict and transform, but holds no labels. If its method is neither registered nor defined in this
        process, it is a plain `Estimator`, which predicts the same.

    Examples
    --------
    >>> import tempfile, omitype
    >>> cohort = omitype.simulate(90, 300)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     omitype.NEMO(3).fit(cohort).save(f"{directory}/model.zarr")
    ...     model = omitype.load(f"{directory}/model.zarr")
    >>> model.predict(cohort).nunique()
    3
    """
    saved = read_model(path, _find_model_type)
    return _find_model_type(saved.method)._restore_model(saved)


def _find_model_type(name: str) -> type[Estimator]:
    if name in METHODS:
        return METHODS[name]
    model_types = [Estimator]
    for model_type in model_types:
        model_types += model_type.__subclasses__()
    return next((model_type for model_type in model_types[::-1] if model_type.__name__.lower() == name), Estimator)

"""scikit-learn's estimator protocol for dataclasses, without the second that importing scikit-learn takes."""

from dataclasses import dataclass, fields
from functools import cache
from html import escape
from typing import Any, Self

from omitype.exceptions import InputError


@dataclass(eq=False, repr=False)
class SklearnProtocol:
    """Parameters, tags and representations of an estimator whose parameters are its dataclass fields."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # `dataclass` would replace an inherited representation by one that lists every default.
        if "__repr__" not in vars(cls):
            cls.__repr__ = SklearnProtocol.__repr__  # type: ignore[method-assign]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Ignored, since no parameter is an estimator.

        Returns
        -------
        dict
            The value of each parameter.
        """
        return {parameter.name: getattr(self, parameter.name) for parameter in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Set parameters.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        Estimator
            This estimator.
        """
        if unknown := params.keys() - self.get_params():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = {parameter.name: repr(parameter.default) for parameter in fields(self)}
        changed = [f"{name}={value!r}" for name, value in self.get_params().items() if repr(value) != defaults[name]]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        result = getattr(self, "result_", None)
        return f"<p><code>{escape(repr(self))}</code></p>{'' if result is None else result._repr_html_()}"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            "clusterer",
            TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(allow_nan=True, sparse=True),
        )


@cache
def get_not_fitted_error() -> type[InputError]:
    """Return an error type that is both scikit-learn's `NotFittedError` and an `InputError`."""
    from sklearn.exceptions import NotFittedError

    return type("NotFittedError", (InputError, NotFittedError), {"__module__": __name__})

"""The subtyping methods."""

from omitype.methods.registry import DEFAULT_METHOD, METHODS, get_method, load

__all__ = ["DEFAULT_METHOD", "METHODS", "get_method", "load"]

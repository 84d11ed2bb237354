"""Clinical tables: their join to samples, survival endpoints, and the roles of columns."""

from omitype.clinical.join import parse_frame
from omitype.clinical.table import Clinical, Endpoint

__all__ = ["Clinical", "Endpoint", "parse_frame"]

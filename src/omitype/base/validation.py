"""Refuse a cohort that cannot be subtyped."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from omitype.exceptions import InputError
from omitype.formatting import format_count
from omitype.identifiers import connectivity
from omitype.options import check_integer

if TYPE_CHECKING:
    from omitype.data import Omic

MIN_SAMPLES = 10
MIN_SAMPLES_PER_OMIC = 3
MAX_CLUSTERS = 500


def check_seed(seed: object) -> None:
    """Raise `InputError` unless `seed` can seed a random number generator."""
    check_integer("random_state", seed, 0, 2**32 - 1)


def check_sizes(omics: Mapping[str, Omic], n_samples: int, n_clusters: int | None) -> None:
    """Raise `InputError` if the cohort or an omic has too few samples, or `n_clusters` is out of range."""
    if n_samples < MIN_SAMPLES:
        origins = ", ".join(dict.fromkeys(omic.origin for omic in omics.values()))
        raise InputError(
            f"{origins}: subtyping needs at least {MIN_SAMPLES} samples, got {format_count(n_samples, 'sample')}. "
            "Add samples or, if a table was read transposed, give `samples_in`.",
            path=origins,
            parameter="samples_in",
        )
    for omic in omics.values():
        if len(omic.samples) < MIN_SAMPLES_PER_OMIC:
            raise InputError(
                f"{omic.origin}: an omic needs at least {MIN_SAMPLES_PER_OMIC} samples, got {len(omic.samples)}. "
                "Leave it out.",
                path=omic.origin,
            )
    if n_clusters is not None:
        check_integer("n_clusters", n_clusters, 1, min(n_samples - 1, MAX_CLUSTERS), f" with {n_samples:,} samples")


def check_connected(omics: Mapping[str, Omic]) -> None:
    """Raise `InputError` unless shared samples connect all omics."""
    connectivity.check_connected({omic.origin: omic.samples for omic in omics.values()})

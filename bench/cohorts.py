"""The simulated cohorts of the benchmarks. Each is generated on first use and cached on disk."""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import zarr
from measure import CACHE

CHUNK_ELEMENT_COUNT = 8_000_000
SPARSE_BLOCK_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class SimulatedCohort(ABC):
    n_samples: int
    n_features: int
    n_omics: int = 1
    n_classes: int = 3
    size_ratio: float = 1.0  # of each class to the previous one
    n_markers: int = 100  # the features that are raised in each class, drawn at random

    suffix = ".zarr"

    @cached_property
    def truth(self) -> np.ndarray:
        """Each sample's class."""
        weights = self.size_ratio ** np.arange(self.n_classes)
        return np.random.default_rng(0).choice(self.n_classes, self.n_samples, p=weights / weights.sum())

    def generate_files(self) -> list[Path]:
        """Return the path of each omic, and write those that are not cached."""
        directory = CACHE / "-".join(map(str, [type(self).__name__, *astuple(self)]))
        directory.mkdir(parents=True, exist_ok=True)
        paths = [directory / f"omic{number}{self.suffix}" for number in range(1, self.n_omics + 1)]
        for omic_index, path in enumerate(paths):
            if not path.exists():
                rng = np.random.default_rng([1, omic_index])
                is_marker = rng.random((self.n_classes, self.n_features)).argsort(axis=1) < self.n_markers
                self._write_omic(partial_path := path.with_stem("partial"), is_marker, rng)
                partial_path.rename(path)
        return paths

    @abstractmethod
    def _write_omic(self, path: Path, is_marker: np.ndarray, rng: np.random.Generator) -> None: ...


@dataclass(frozen=True, kw_only=True)
class GaussianCohort(SimulatedCohort):
    """Standard normal noise, with each class shifted on its markers, as an uncompressed float32 Zarr array."""

    effect_size: float = 2.0
    n_factors: int = 0  # continuous factors that all classes share
    loading_deviation: float = 0.25

    def _write_omic(self, path: Path, is_marker: np.ndarray, rng: np.random.Generator) -> None:
        chunk_rows = min(max(CHUNK_ELEMENT_COUNT // self.n_features, 1), self.n_samples)
        shape, chunks = (self.n_samples, self.n_features), (chunk_rows, self.n_features)
        array = zarr.create_array(path, shape=shape, chunks=chunks, dtype="f4", compressors=None, overwrite=True)
        class_means = np.float32(self.effect_size) * is_marker
        loadings = self.loading_deviation * rng.standard_normal((self.n_factors, self.n_features), np.float32)
        for start in range(0, self.n_samples, chunk_rows):
            values = class_means[self.truth[start : start + chunk_rows]]
            values += rng.standard_normal(values.shape, np.float32)
            if self.n_factors:
                values += rng.standard_normal((len(values), self.n_factors), np.float32) @ loadings
            array[start : start + chunk_rows] = self._observe(values, rng)

    def _observe(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return values


@dataclass(frozen=True, kw_only=True)
class IncompleteCohort(GaussianCohort):
    """A Gaussian cohort whose values are missing at random."""

    missing_fraction: float = 0.15

    def _observe(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(values.shape) < self.missing_fraction, np.nan, values)


@dataclass(frozen=True, kw_only=True)
class BinaryCohort(GaussianCohort):
    """Calls of 1 where a Gaussian value exceeds a threshold, which differs between samples as a burden does."""

    def _observe(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return values > rng.normal(2.2, 0.3, (len(values), 1))


@dataclass(frozen=True, kw_only=True)
class TextCohort(SimulatedCohort):
    """A Gaussian cohort as a CSV file with a row for each gene."""

    suffix = ".csv"

    def _write_omic(self, path: Path, is_marker: np.ndarray, rng: np.random.Generator) -> None:
        values = rng.normal(8, 1, (self.n_features, self.n_samples)) + 2 * is_marker[self.truth].T
        table = pd.DataFrame(values).rename(index="GENE{}".format, columns="P{}".format)
        table.to_csv(path, index_label="gene", float_format="%.3f")


@dataclass(frozen=True, kw_only=True)
class CountCohort(SimulatedCohort):
    """Poisson counts with log-normal gene abundances and library sizes, as a CSR matrix in an .h5ad file."""

    fold_change: float = 5.0
    median_library_size: int = 1_000

    suffix = ".h5ad"

    def _write_omic(self, path: Path, is_marker: np.ndarray, rng: np.random.Generator) -> None:
        import anndata
        from scipy import sparse

        profiles = rng.lognormal(0, 1.5, self.n_features) * self.fold_change**is_marker
        profiles /= profiles.sum(axis=1, keepdims=True)
        blocks = []
        for start in range(0, self.n_samples, SPARSE_BLOCK_ROWS):
            classes = self.truth[start : start + SPARSE_BLOCK_ROWS]
            library_sizes = (self.median_library_size * rng.lognormal(0, 0.4, len(classes))).astype(int)
            rows, columns = [], []
            for label, profile in enumerate(profiles):
                # Draw each gene's total in the class, then allocate its counts in proportion to the library sizes.
                row_pool = np.arange(len(classes), dtype=np.int32).repeat(library_sizes * (classes == label))
                columns.append(np.arange(self.n_features, dtype=np.int32).repeat(rng.poisson(len(row_pool) * profile)))
                rows.append(rng.choice(row_pool, len(columns[-1])))
            coordinates = np.concatenate(rows), np.concatenate(columns)
            ones = np.ones(len(coordinates[0]), np.float32)
            blocks.append(sparse.csr_matrix((ones, coordinates), (len(classes), self.n_features)))
        anndata.AnnData(sparse.vstack(blocks, format="csr")).write_h5ad(path)

"""The input files of a job: reading them where the workers can use them, and detecting changes."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omitype import __version__, io
from omitype.data import Cohort, Omic
from omitype.io.options import ReadOptions
from omitype.io.reader import parse_input
from omitype.runtime import cluster, progress
from omitype.runtime.client import pin_client
from omitype.storage import checkpoints, paths, serialization, workspace, zarr_group
from omitype.storage.paths import AnyPath, RemotePath
from omitype.storage.sources import TiledArray

# Text with this many values takes long enough to parse for the result to be checkpointed.
MIN_CHECKPOINTED_VALUE_COUNT = 50_000_000
# The fields of an omic that differ after it has been read from a store.
_PROVENANCE_FIELDS = ("origin", "notes")


@dataclass(frozen=True)
class Inputs:
    """The files of a job. Each is a local path, or an ``s3://``, ``gs://`` or ``az://`` address.

    Parameters
    ----------
    omics : sequence of str or Path
        Files or directories, each optionally as ``"name=path"``.
    clinical : str, Path or sequence of these, optional
        Clinical tables, which replace any that the omics' files hold.
    mutations : str or Path, optional
        A mutation table for the report.
    gene_sets : str or Path, optional
        A GMT file for the report.
    options : ReadOptions, optional
        How to read the files.

    Examples
    --------
    >>> from omitype.pipeline import Inputs
    >>> Inputs(["mrna=expression.csv"], clinical="clinical.csv").omics
    ['mrna=expression.csv']
    """

    omics: Sequence[str | Path]
    clinical: str | Path | Sequence[str | Path] | None = None
    mutations: str | Path | None = None
    gene_sets: str | Path | None = None
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if isinstance(self.omics, str | Path):
            object.__setattr__(self, "omics", [self.omics])

    def read(self, known_features: Mapping[str, pd.Index] | None = None) -> Cohort:
        """Read the omics and the clinical tables.

        Parameters
        ----------
        known_features : mapping of str to pandas.Index, optional
            A model's feature ids by omic. With it, the omics need not share any sample.

        Returns
        -------
        Cohort
            Its matrices are where the workers of an active cluster can read them.
        """

        def read_cohort() -> Cohort:
            return io.read(*self.omics, clinical=self.clinical, options=self.options, known_features=known_features)

        omic_paths = self._get_omic_paths()
        with progress.enter_phase(progress.Phase.READING):
            if workspace.get_remote_scratch() is None or all(map(_is_remote_zarr_node, omic_paths)):
                cluster.check_workers(path for path in omic_paths if isinstance(path, Path) and path.exists())
                return read_cohort()
            # Files are parsed from this machine's disk, which the workers may not share.
            with pin_client(None):
                cohort = read_cohort()
            return _upload_inaccessible_omics(cohort)

    def read_resumably(self, store_path: AnyPath) -> Cohort:
        """Like `read`, and checkpoint a cohort that was parsed from large text.

        Parameters
        ----------
        store_path : Path or RemotePath
            Where the checkpoint is, or is to be written.

        Returns
        -------
        Cohort
            The same cohort whether or not it was resumed.
        """
        provenance_path = store_path.parent / f"{store_path.name}.json"
        if zarr_group.read_format_metadata(store_path):
            progress.logger.info("Resuming: reading was finished earlier.")
        else:
            cohort = self.read()
            shapes = [omic.shape for omic in cohort.values() if isinstance(omic.matrix.source, TiledArray)]
            if len(shapes) < len(cohort) or sum(map(math.prod, shapes)) < MIN_CHECKPOINTED_VALUE_COUNT:
                return cohort
            provenance = {name: {key: getattr(cohort[name], key) for key in _PROVENANCE_FIELDS} for name in cohort}
            provenance_path.write_bytes(json.dumps(serialization.serialize_record(provenance, {}, "")).encode())
            with progress.enter_phase(progress.Phase.READING):
                io.write_store(cohort, store_path)
        stored = io.read(store_path)
        provenance = serialization.deserialize_record(json.loads(provenance_path.read_bytes()), np.asarray)
        return _replace_omics(stored, {name: replace(stored[name], **provenance[name]) for name in provenance})

    def read_extras(self, samples: pd.Index) -> dict[str, Any]:
        """Read the files that only the report uses.

        Parameters
        ----------
        samples : pandas.Index
            The cohort's sample ids.

        Returns
        -------
        dict
            ``mutations`` and ``gene_sets``, each None if it was not given.
        """
        return {
            "mutations": io.read_mutations(self.mutations, samples, self.options) if self.mutations else None,
            "gene_sets": io.read_gene_sets(self.gene_sets) if self.gene_sets else None,
        }

    def compute_fingerprint(self, output_directory: AnyPath) -> str:
        """Compute a digest that changes with any file that the cohort is read from.

        Parameters
        ----------
        output_directory : Path or RemotePath
            Its files are ignored, since it may be inside an input directory.

        Returns
        -------
        str
            A hexadecimal digest.
        """
        clinical = [self.clinical] if isinstance(self.clinical, str | Path) else self.clinical or []
        tables = [paths.parse_path(path) for path in (*clinical, self.options.sample_map) if path]
        versions = [
            version
            for path in self._get_omic_paths() + tables
            for version in _iter_file_versions(path.resolve(), output_directory.resolve())
        ]
        return checkpoints.compute_digest(__version__, list(map(str, self.omics)), asdict(self.options), versions)

    def _get_omic_paths(self) -> list[AnyPath]:
        return [parse_input(omic)[1] for omic in self.omics]


def _is_remote_zarr_node(path: AnyPath) -> bool:
    return isinstance(path, RemotePath) and workspace.is_zarr_node(path)


def _upload_inaccessible_omics(cohort: Cohort) -> Cohort:
    """Copy the matrices that are on this machine's disk alone to remote scratch space."""
    cluster.check_workers()
    omics = dict(cohort)
    for name, omic in cohort.items():
        if isinstance(path := omic.matrix.path, Path) and cluster.find_worker_without_access(path):
            store_path = workspace.create_block_directory()
            with pin_client(None):
                io.write_store(Cohort({name: omic}), store_path)
                omics[name] = replace(omic, matrix=io.read(store_path)[name].matrix)
    return _replace_omics(cohort, omics)


def _replace_omics(cohort: Cohort, omics: Mapping[str, Omic]) -> Cohort:
    return Cohort(omics, cohort.clinical, cohort.notes)


def _iter_file_versions(path: AnyPath, excluded: AnyPath) -> Iterator[tuple[Any, ...]]:
    if isinstance(path, RemotePath):
        path.check_access()
        yield str(path), path.get_info()
        objects = ((str(path / name), info) for name, info in sorted(path.list_objects().items()))
        yield from ((address, info) for address, info in objects if not address.startswith(f"{excluded}/"))
        return
    files = [path] if path.is_file() else []
    for parent, directory_names, file_names in os.walk(path, followlinks=True):
        directory_names[:] = sorted(name for name in directory_names if Path(parent, name) != excluded)
        files += [file for name in sorted(file_names) if (file := Path(parent, name)).exists()]
    for file in files:
        # The inode's change time detects edits that preserve the size and the modification time.
        status = file.stat()
        yield str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns

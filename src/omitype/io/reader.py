"""From paths to a cohort: read, orient, clean, stack and join."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from omitype.clinical import join
from omitype.clinical.endpoints import SurvivalOptions
from omitype.clinical.table import Clinical, MetadataTable
from omitype.clinical.variables import is_survival_column
from omitype.data import Cohort, Omic
from omitype.data.cohort import check_positional_omics
from omitype.exceptions import InputError
from omitype.identifiers.connectivity import check_connected
from omitype.identifiers.matching import SampleMap, as_ids
from omitype.io import files, harmonization, validation
from omitype.io.clinical import Source, join_clinical_tables, load_metadata_tables
from omitype.io.contents import Contents, RawMatrix
from omitype.io.errors import NotAnOmicError, make_file_error
from omitype.io.formats import read_path, sample_files
from omitype.io.inference.annotation import warn_of_repeated_assays
from omitype.io.inference.orientation import MIN_OVERLAP, infer_orientations
from omitype.io.options import ReadOptions, get_values_by_omic, restrict_to_input
from omitype.io.sample_map import read_sample_map
from omitype.io.siblings import select_sibling_measurements
from omitype.io.stacking import stack_omics
from omitype.storage.paths import AnyPath, PathArgument, RemotePath, parse_path


def read(
    *inputs: PathArgument,
    clinical: Source | Iterable[Source] | None = None,
    options: ReadOptions | None = None,
    known_features: Mapping[str, Iterable[str]] | None = None,
    **option_fields: Any,
) -> Cohort:
    """Read omics and join them by sample id.

    Parameters
    ----------
    *inputs : str or path-like
        Files or directories, each as a path or as ``"name=path"``. Inputs with the same name are stacked.
    clinical : str, path-like, pandas.DataFrame or iterable of these, optional
        Replaces any clinical table that the inputs hold.
    options : ReadOptions, optional
        Resolves what the files leave ambiguous.
    known_features : mapping of str to iterable of str, optional
        A model's feature ids by omic. With it, the omics need not share any sample.
    **option_fields : dict
        Fields of `ReadOptions`, such as ``samples_in="rows"``.

    Returns
    -------
    Cohort
        The omics, sorted by name, and the clinical table.

    Raises
    ------
    InputError
        If an input is unreadable or ambiguous, or if an option matches nothing.

    Examples
    --------
    >>> import tempfile
    >>> path = Path(tempfile.mkdtemp()) / "mrna.csv"
    >>> _ = path.write_text("gene,s1,s2\\nTP53,1.5,2\\nEGFR,3,4\\nMYC,5,6\\n")
    >>> read(path)["mrna"].shape
    (2, 3)
    """
    options = replace(options or ReadOptions(), **option_fields)
    sample_map = read_sample_map(options)
    clinical_tables = None if clinical is None else load_metadata_tables(clinical)
    contents = _read_inputs(list(map(parse_input, inputs)), options)
    tables = [validation.apply_id_options(table, options) for table in contents.tables]
    _check_option(options, "samples_in", tables)
    metadata_tables = contents.metadata_tables if clinical_tables is None else clinical_tables
    needs_evidence = any(table.samples_in is None for table in tables)
    clinical_ids = _list_ids(metadata_tables if needs_evidence else [])
    orientations = infer_orientations(tables, options, known_features or {}, clinical_ids, sample_map)
    tables = [validation.clean_table(*pair, options, clinical_ids) for pair in zip(tables, orientations, strict=True)]
    _check_option(options, "measurement", tables)
    _check_option(options, "exclude_columns", tables)
    if clinical_tables is None:
        metadata_tables += [embedded for table in tables for embedded in validation.get_sample_annotations(table)]

    tables = warn_of_repeated_assays(tables)
    omics = list(map(validation.build_omic, tables))
    if positional := [omic for table, omic in zip(tables, omics, strict=True) if table.rows is None]:
        check_positional_omics({"": positional[0]} if len(positional) < len(omics) else {}, len(omics))
        omics_by_name = stack_omics(tables, omics)
        check_positional_omics(omics_by_name, len(omics_by_name))
    elif len(inputs) == 1 and tables[0].is_validated and not sample_map:
        omics_by_name = stack_omics(tables, omics)
    else:
        omics_by_name = _join_omics(tables, omics, options, sample_map, contents.notes)
        if known_features is None:
            omics_by_name = _check_overlap(omics_by_name, contents.notes)

    cohort = Cohort(omics_by_name, notes=contents.notes)
    stored = contents.clinical if clinical_tables is None else None
    cohort.clinical = _join_clinical(metadata_tables, stored, cohort.samples, options, sample_map)
    return cohort


def parse_input(argument: PathArgument) -> tuple[str | None, AnyPath]:
    """Split `name=path` into its parts. The name is None for a plain path."""
    if not isinstance(argument, str | os.PathLike | RemotePath):
        raise InputError(
            f"An input is a path, not a {type(argument).__name__}. "
            "Give each path as its own argument, and data in memory to omitype.Cohort."
        )
    if isinstance(argument, str) and not os.path.lexists(argument):
        name, _, path = argument.partition("=")
        if name and path and "/" not in name:
            return name, parse_path(path)
    return None, parse_path(argument)


def _read_inputs(inputs: list[tuple[str | None, AnyPath]], options: ReadOptions) -> Contents:
    """A given name is the omic's, or the prefix of a container's omics."""
    if not inputs:
        raise InputError("No input was given. Name at least one omic file, or a directory of them.")
    contents = Contents()
    for name, group in groupby(sorted(inputs, key=lambda item: (item[0] or "", str(item[1]))), lambda item: item[0]):
        paths, tables = [path for _, path in group], []
        group_options = restrict_to_input(options, name) if name else options
        for file_group in sample_files.group_sample_files([path for path in paths if isinstance(path, Path)]):
            directory = Path(os.path.commonpath([path.absolute() for path in file_group]))
            omic_name, ids = name or directory.name, sample_files.get_sample_ids(file_group)
            requested = group_options.get_value("measurement", omic_name)
            tables.append(sample_files.read_sample_files(file_group, ids, omic_name, str(directory), requested))
            paths = [path for path in paths if path not in file_group]
        for path in paths:
            input_contents = _read_input(path, name or files.get_stem(path), group_options)
            if name:
                input_contents.tables = select_sibling_measurements(input_contents.tables, group_options)
                has_multiple_omics = len({table.name for table in input_contents.tables}) > 1
                input_contents.tables = [
                    replace(table, name=f"{name}_{table.name}" if has_multiple_omics else name)
                    for table in input_contents.tables
                ]
            tables += input_contents.tables
            contents.extend(replace(input_contents, tables=[]))
        contents.tables += tables if name else select_sibling_measurements(tables, options)
    if not all(table.is_validated for table in contents.tables):
        contents.tables.sort(key=lambda table: table.name)
    return contents


def _read_input(path: AnyPath, name: str, options: ReadOptions) -> Contents:
    try:
        contents = read_path(path, name, options)
    except NotAnOmicError as error:
        if error.role != "mutations":
            raise
        from omitype.io.mutations import read_mutation_matrix

        return Contents([read_mutation_matrix(path, name)])
    if not contents.tables:
        raise make_file_error(path, " ".join(["it holds no matrix of numbers. Supply one.", *contents.notes[:8]]))
    return contents


def _list_ids(tables: list[MetadataTable]) -> pd.Index:
    ids = (join.factorize_ids(table.cells[name])[1] for table in tables for name in join.get_id_columns(table.cells))
    return pd.Index([], dtype=object).append(list(map(as_ids, ids))).unique()


def _join_omics(
    tables: list[RawMatrix], omics: list[Omic], options: ReadOptions, sample_map: SampleMap, notes: list[str]
) -> dict[str, Omic]:
    """Give each patient one sample and one spelling. An omic of normal samples alone is dropped, with a note."""
    by_barcode = options.tcga_samples != "all"
    masks = harmonization.find_normal_samples([omic.samples for omic in omics])
    kept_tables, kept_omics = [], []
    for table, omic, is_normal in zip(tables, omics, masks, strict=True):
        if by_barcode and is_normal.all():
            notes.append(f"{omic.origin} is skipped: it holds only normal and control samples.")
            continue
        links = {**table.sample_map, **sample_map}
        omic = harmonization.select_patient_samples(
            omic, np.logical_and(is_normal, by_barcode), links, by_barcode=by_barcode
        )
        if links:
            validation.check_sample_ids(omic.samples, options.sample_map or omic.origin)
        kept_tables.append(table)
        kept_omics.append(omic)
    stacked = stack_omics(kept_tables, kept_omics)
    for name, omic in stacked.items():
        if omic.source_files is not None:  # two parts may hold different aliquots of one patient
            stacked[name] = harmonization.select_patient_samples(
                omic, np.zeros(omic.shape[0], bool), {}, by_barcode=by_barcode
            )
    return harmonization.harmonize_sample_ids(dict(sorted(stacked.items())), by_barcode=by_barcode)


def _check_overlap(omics: dict[str, Omic], notes: list[str]) -> dict[str, Omic]:
    """Refuse disconnected omics. The first omic carries any warning about a low overlap."""
    warnings = check_connected({omic.origin: omic.samples for omic in omics.values()}, MIN_OVERLAP)
    notes += [warning.message for warning in warnings]
    name, omic = next(iter(omics.items()))
    return omics | {name: replace(omic, diagnostics=(*omic.diagnostics, *warnings))}


def _check_option(options: ReadOptions, option: str, tables: list[RawMatrix]) -> None:
    """Refuse a per-omic option that names no omic, or whose value has matched nothing."""
    for key, values in get_values_by_omic(options, option).items():
        # `study` also names the omics of `study=path`.
        if not (scope := [table for table in tables if key == "*" or f"{table.name}_".startswith(f"{key}_")]):
            names = ", ".join(dict.fromkeys(table.name for table in tables))
            raise InputError(f"`{option}` names {key!r}, but the omics are {names}.", parameter=option)
        unmatched = [value for value in values if not any(value in table.matched_options for table in scope)]
        if unmatched and option != "samples_in":
            origins = ", ".join(table.origin for table in scope)
            message = f"`{option}` {unmatched[0]!r} matches nothing in {origins}. Correct or remove it."
            raise InputError(message, parameter=option)


def _join_clinical(
    tables: list[MetadataTable], stored: Clinical | None, samples: pd.Index, options: ReadOptions, sample_map: SampleMap
) -> Clinical | None:
    if stored is not None:
        # A store written by release 0.1 from memory has survival columns that no reader has parsed.
        is_unparsed = not (stored.endpoints or stored.notes) and any(map(is_survival_column, stored.table))
        if not (tables or is_unparsed) and options.survival == SurvivalOptions() and stored.table.index.equals(samples):
            return stored
        tables = [*tables, join.to_metadata_table(stored.table, stored.origin, is_embedded=True)]
    if not tables and (options.time_column or options.event_column or options.event_value):
        message = "`time_column`, `event_column` and `event_value` need a clinical table. Give `clinical`."
        raise InputError(message, parameter="clinical")
    return join_clinical_tables(tables, samples, options, sample_map) if tables else None

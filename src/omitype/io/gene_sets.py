"""Read gene sets."""

from omitype.identifiers.headers import make_names_unique
from omitype.io import files, limits
from omitype.io.errors import make_file_error
from omitype.io.file_roles import open_role_file
from omitype.io.text import dialect
from omitype.storage.paths import PathArgument


def read_gene_sets(path: PathArgument) -> dict[str, list[str]]:
    """Read a GMT file: a name, a description and genes on each line, separated by tabs.

    Parameters
    ----------
    path : str or path-like
        The file, or a directory or archive that holds one.

    Returns
    -------
    dict of str to list of str
        The distinct genes of each set.
    """
    names, members, byte_count = list[str](), [], 0
    with open_role_file(path, "gene_sets") as file_path:
        for row in dialect.split_rows(files.iter_lines(file_path), "\t"):
            if not names and "Tumor_Sample_Barcode" in row:
                raise make_file_error(path, "it is a list of mutations (MAF). Give it as `mutations`.", "gene_sets")
            byte_count += limits.TEXT_CELL_BYTES * len(row)
            limits.check_loaded_size(path, byte_count)
            if row and not row[0].startswith("#") and (genes := list(dict.fromkeys(filter(None, row[2:])))):
                names.append(row[0])
                members.append(genes)
    if not names:
        problem = (
            "it holds no gene sets. Supply a GMT file: a name, a description and genes on each line, between tabs."
        )
        raise make_file_error(path, problem, "gene_sets")
    return dict(zip(make_names_unique(names), members, strict=True))

"""Run one peer: `python peers.py PEER N_CLASSES LABELS.npy INPUT...`. It is given the true number of classes."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

N_COMPONENTS = 50
N_VARIABLE_GENES = 2_000
TARGET_LIBRARY_SIZE = 1_000


def run_sklearn(n_classes: int, paths: list[str]) -> np.ndarray:
    from sklearn.decomposition import PCA

    readers = {".h5ad": _read_variable_genes, ".csv": _read_text, ".zarr": _read_imputed_array}
    matrices = (readers[Path(path).suffix](path) for path in paths)
    scores = [PCA(N_COMPONENTS, random_state=0).fit_transform(matrix) for matrix in matrices]
    return _run_kmeans(np.hstack(scores) if len(scores) > 1 else scores[0], n_classes)


def run_scanpy_dask(n_classes: int, paths: list[str]) -> np.ndarray:
    import anndata
    import h5py
    import scanpy

    with h5py.File(paths[0]) as file:
        counts = anndata.experimental.read_elem_lazy(file["X"], chunks=(10_000, file["X"].attrs["shape"][1]))
        dataset = anndata.AnnData(counts)
        scanpy.pp.normalize_total(dataset, target_sum=TARGET_LIBRARY_SIZE)
        scanpy.pp.log1p(dataset)
        scanpy.pp.highly_variable_genes(dataset, n_top_genes=N_VARIABLE_GENES)
        scanpy.pp.pca(dataset, N_COMPONENTS)
        return _run_kmeans(dataset.obsm["X_pca"].compute(), n_classes)


def run_cytearc(n_classes: int, paths: list[str]) -> np.ndarray:
    import cytearc

    with tempfile.TemporaryDirectory() as directory:
        store_path = str(Path(directory, "cells.zarr"))
        cytearc.H5adToZarr(cytearc.H5adReader(paths[0], feature_name_key="_index"), store_path).dump()
        store = cytearc.DataStore(store_path, min_features_per_cell=-1)
        cells = store.snapshot_cell_selection()
        genes = store.features.hvgs(cells, top_n=N_VARIABLE_GENES, show_plot=False)
        reduction = store.reduction.pca(store.features.normalize(cells, genes), dims=N_COMPONENTS)
        return _run_kmeans(store.artifacts.load(reduction)["data"][:], n_classes)


def run_muon(n_classes: int, paths: list[str]) -> np.ndarray:
    import muon
    import scanpy

    omics = {Path(path).stem: scanpy.AnnData(_read_array(path)) for path in paths}
    for omic in omics.values():
        scanpy.pp.scale(omic)
        scanpy.pp.pca(omic, N_COMPONENTS, svd_solver="randomized")
        scanpy.pp.neighbors(omic)
    dataset = muon.MuData(omics)
    muon.pp.neighbors(dataset)
    scanpy.tl.leiden(dataset, flavor="igraph", n_iterations=2)
    return dataset.obs["leiden"].cat.codes.to_numpy()


def run_snfpy(n_classes: int, paths: list[str]) -> np.ndarray:
    import snf
    from sklearn.cluster import spectral_clustering

    fused_graph = snf.snf(snf.make_affinity([_read_array(path) for path in paths], K=20, mu=0.5), K=20)
    return spectral_clustering(fused_graph, n_clusters=n_classes, random_state=0)


def _read_array(path: str) -> Any:
    import zarr

    return zarr.open_array(path)[:]


def _read_imputed_array(path: str) -> np.ndarray:
    matrix = _read_array(path)
    # The first row shows whether values are missing, so that a complete matrix costs no further pass.
    return np.where(np.isnan(matrix), np.nanmean(matrix, axis=0), matrix) if np.isnan(matrix[0]).any() else matrix


def _read_text(path: str) -> np.ndarray:
    import pandas as pd

    return pd.read_csv(path, index_col=0, engine="pyarrow").to_numpy(np.float32).T


def _read_variable_genes(path: str) -> np.ndarray:
    """Return the log-normalized counts of the most variable genes, as a dense matrix."""
    import anndata
    from sklearn.utils import sparsefuncs

    matrix = anndata.read_h5ad(path).X
    sparsefuncs.inplace_row_scale(matrix, TARGET_LIBRARY_SIZE / np.maximum(matrix.sum(axis=1).A1, 1))
    np.log1p(matrix.data, out=matrix.data)
    _, variances = sparsefuncs.mean_variance_axis(matrix, axis=0)
    return matrix[:, np.sort(variances.argsort()[-N_VARIABLE_GENES:])].toarray()


def _run_kmeans(scores: np.ndarray, n_classes: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(n_classes, n_init=3, random_state=0).fit_predict(scores)


# By name: the function, and the virtual environment that it needs beside omitype's own.
PEERS = {
    "scikit-learn": (run_sklearn, None),
    "scanpy on Dask": (run_scanpy_dask, "scverse"),
    "CyteArc": (run_cytearc, "scverse"),
    "muon": (run_muon, "scverse"),
    "snfpy": (run_snfpy, "snfpy"),
}
ENVIRONMENTS = {
    "scverse": ("scanpy", "dask", "cytearc", "muon", "igraph", "zarr"),
    "snfpy": ("snfpy", "scikit-learn<1.8", "zarr"),  # it fails on a newer scikit-learn
}

if __name__ == "__main__":
    peer_name, n_classes, output_path, *input_paths = sys.argv[1:]
    np.save(output_path, PEERS[peer_name][0](int(n_classes), input_paths))

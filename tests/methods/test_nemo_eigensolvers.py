import numpy as np
import pytest
from scipy import sparse

from omitype.methods.nemo.dense_eigensolver import compute_dense_eigenpairs
from omitype.methods.nemo.sparse_eigensolver import compute_sparse_eigenpairs


@pytest.mark.parametrize("coupling", [0, 1e-5])
def test_repeated_eigenvalues_are_found(coupling):
    block = sparse.random_array((150, 150), density=0.1, rng=0)
    between_blocks = sparse.eye_array(1_200, k=150) * coupling
    graph = sparse.csr_array(sparse.block_diag([block] * 8) + between_blocks, dtype=np.float32)
    graph = graph + graph.T
    graph.eliminate_zeros()
    scale = 1 / np.sqrt(graph.sum(axis=1))
    expected = np.linalg.eigvalsh(scale[:, None] * graph.toarray() * scale)[:-11:-1]
    np.testing.assert_allclose(compute_sparse_eigenpairs(graph, 10)[0], expected, atol=0.015)
    np.testing.assert_allclose(compute_dense_eigenpairs(graph.toarray(), 10)[0], expected, atol=1e-4)

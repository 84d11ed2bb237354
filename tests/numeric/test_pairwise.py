import numpy as np

from omitype.numeric.pairwise import average_over_shared_omics


def test_each_pair_is_averaged_over_the_omics_that_have_both():
    omics = [(np.array([0, 1]), np.full((2, 2), 2.0)), (np.array([1, 2]), np.full((2, 2), 6.0))]
    mean, is_undefined = average_over_shared_omics(omics, 3)
    assert mean.tolist() == [[2, 2, 0], [2, 4, 6], [0, 6, 6]]
    assert np.argwhere(is_undefined).tolist() == [[0, 2], [2, 0]]

import gc
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tandem


def test_arithmetic(device):
    values = np.arange(6.0).reshape(2, 3)
    matrix = tandem.Matrix(values, device=device)
    assert (matrix.shape, matrix.dtype, str(matrix.device)) == ((2, 3), np.float64, device)
    assert_array_equal((matrix + matrix - values).numpy(), values)
    assert_array_equal(matrix @ matrix.T, values @ values.T)
    assert (values.T @ matrix).device == matrix.device
    with pytest.raises(ValueError, match="cannot multiply 2 x 3 by 2 x 3"):
        matrix @ matrix
    with pytest.raises(TypeError, match="float32"):
        matrix + matrix.astype("float32")


def test_views_write_through_and_keep_the_values_alive(device):
    values = np.zeros((3, 2), np.int64)
    matrix = tandem.Matrix(values, device)
    view = matrix[1:]
    view[0] = [1, 2]
    view[-1, -1] = 2**60 + 1
    assert_array_equal(matrix, [[0, 0], [1, 2], [0, 2**60 + 1]])
    assert not values.any()
    del matrix
    gc.collect()
    assert view[1, 1] == 2**60 + 1
    assert len(list(view)) == 2
    with pytest.raises(IndexError, match="no column 2"):
        view[0, 2]


def test_moves_and_pickles(device):
    matrix = tandem.Matrix([[1, 2]], dtype="float32").to(device)
    again = pickle.loads(pickle.dumps(matrix))
    assert (again.device, again.dtype) == (matrix.device, np.float32)
    assert_array_equal(again.to("cpu"), [[1, 2]])
    assert repr(again) == f"Matrix([[1., 2.]], device='{device}', dtype='float32')"
    assert tandem.Matrix(np.empty((0, 3)), device).numpy().shape == (0, 3)


def test_numpy_shares_a_cpu_matrix_through_dlpack():
    matrix = tandem.Matrix([[1.0]])
    shared = np.from_dlpack(matrix)
    matrix[0, 0] = 5
    assert shared[0, 0] == 5


@pytest.mark.parametrize(
    ("values", "error"), [([["a"]], TypeError), ([[1j]], TypeError), (np.ones((1, 1, 1)), ValueError)]
)
def test_refuses_what_is_no_real_matrix(values, error):
    with pytest.raises(error, match="expected an array"):
        tandem.Matrix(values)

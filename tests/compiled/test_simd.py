"""Every operation on SIMD vectors, compiled, against NumPy."""

import itertools
import operator

import numba
import numpy as np
import pytest

from mocap.compiled import simd, vectors
from mocap.compiled.simd import WIDTH, batches
from mocap.compiled.vectors import XYZ, SymmetricRows, VectorRows

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -2.5, 1e300, 5e-324]
FROM_SIX = [[0, 3, 4], [3, 1, 5], [4, 5, 2]]  # Where xx, yy, zz, xy, xz, yz stand in a matrix.

compiled = numba.njit(error_model="numpy")


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def operands():
    """Two rows: every pair of special values, then random ones of all sizes."""
    rng, pairs = np.random.default_rng(0), np.array(list(itertools.product(SPECIAL, repeat=2))).T
    shape = 2, simd.padded(300) - pairs.shape[1]
    return np.hstack([pairs, rng.normal(size=shape) * 10 ** rng.uniform(-3, 3, shape)]).copy()


@pytest.fixture
def items():
    """(item, row, column), with NaN and infinities in some of the first columns."""
    rng = np.random.default_rng(1)
    values = rng.normal(size=(3, 7, 16 * WIDTH))
    some = values[..., : 8 * WIDTH]
    some[:] = np.where(rng.random(some.shape) < 0.1, rng.choice(SPECIAL[:5], some.shape), some)
    return values


def applied(function, operands, rows=1):
    """The `rows` SIMD vectors that `function(a, b)` returns, over all operands."""
    function = compiled(function)

    @compiled
    def run(operands, out):
        for batch in batches(operands.shape[1]):
            results = function(operands[0, batch], operands[1, batch])
            for row in range(len(results)):
                out[row, batch] = results[row]

    out = np.zeros((rows, operands.shape[1]))
    run(operands, out)
    return out


def assert_close(actual, expected):
    """A fused multiply-add rounds once where NumPy rounds twice."""
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "iadd", "isub", "imul"])
def test_arithmetic_is_exact_on_simd_vectors_and_beside_numbers(operands, name):
    do, plain = getattr(operator, name), getattr(operator, name.removeprefix("i"))
    found = applied(lambda a, b: (do(a, b), do(a, 2.5), do(3, b), do(a, 0.0), do(np.inf, b)), operands, 5)
    a, b = operands
    expected = np.array([plain(a, b), plain(a, 2.5), plain(3, b), plain(a, 0.0), plain(np.inf, b)])
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[expected == 0]), np.signbit(expected[expected == 0]))


def test_comparisons_are_false_for_nan_and_where_chooses_by_them(operands):
    def choices(where):
        return lambda a, b: (
            where(a < b, 1.0, 0.0),
            where(a > b, 1, 0),
            where(a < 1, a, b),
            where(1.0 > b, a, -1.0),  # noqa: SIM300
            where((a > 0.0) & (b < np.inf), np.nan, b),
        )

    np.testing.assert_array_equal(applied(choices(simd.where), operands, 5), choices(np.where)(*operands))


def test_minimum_and_maximum_give_the_second_if_either_is_nan(operands):
    a, b = operands
    found = applied(lambda a, b: (simd.minimum(a, b), simd.maximum(a, b)), operands, 2)
    np.testing.assert_array_equal(found, np.where(np.isnan(a), b, [np.minimum(a, b), np.maximum(a, b)]))


def test_square_root_sine_and_cosine(operands):
    found = applied(lambda a, b: (simd.sqrt(a), simd.sin(a), simd.cos(a)), operands, 3)
    np.testing.assert_array_equal(found[0], np.sqrt(operands[0]))
    assert_close(found[1:], [np.sin(operands[0]), np.cos(operands[0])])


def test_negation_and_single_elements(operands):
    found = applied(lambda a, b: (-a, simd.splat(simd.element(b, 5))), operands, 2)
    np.testing.assert_array_equal(found, [-operands[0], operands[1, 5::WIDTH].repeat(WIDTH)])


def test_total_and_splat(operands):
    found = applied(lambda a, b: (simd.splat(simd.total(a)), simd.splat(7)), operands, 2)
    assert_close(found[0], operands[0].reshape(-1, WIDTH).sum(1).repeat(WIDTH))
    assert (found[1] == 7).all()


def test_any_of_every_mask():
    masks = np.array(list(itertools.product([np.nan, 1.0], repeat=WIDTH)))
    (found,) = applied(
        lambda a, b: (1.0 if simd.any_of(a > b) else 0.0,), np.stack([masks.ravel(), np.zeros(masks.size)])
    )
    np.testing.assert_array_equal(found[::WIDTH], (masks > 0).any(1))


@pytest.mark.parametrize("count", [0, 1, 8, 9, 17])
def test_batches_cover_whole_slices_of_eight(items, count):
    @compiled
    def add(source, out, count):
        starts = 0
        for batch in batches(count):
            out[1, batch] += source[2, np.int32(4), batch]
            starts += batch.start
        return starts

    out, expected = np.ones((2, 3, 4 * WIDTH))
    assert add(items, out, count) == sum(range(0, count, WIDTH))
    expected[1, : simd.padded(count)] += items[2, 4, : simd.padded(count)]
    np.testing.assert_array_equal(out, expected)


def test_a_batch_indexes_only_the_last_axis_of_contiguous_doubles(items):
    @compiled
    def first(source):
        for batch in batches(1):
            return simd.total(source[0, 0, batch])

    for unfit in (items.astype(np.float32), items[..., ::2], items[None], items[0]):
        with pytest.raises(numba.TypingError):
            first(unfit)


def test_padded_and_aligned():
    assert [simd.padded(count) for count in (0, 1, 8, 9, 17)] == [0, 8, 8, 16, 24]
    arrays = [simd.aligned(rows, WIDTH) for rows in range(1, 20)]
    assert [each.shape for each in arrays] == [(rows, WIDTH) for rows in range(1, 20)]
    assert all(each.flags.c_contiguous and each.ctypes.data % 64 == 0 for each in arrays)


def test_vector_arithmetic(items):
    @compiled
    def run(items, out):
        for batch in batches(items.shape[2]):
            a, b = items[0, VectorRows(1), batch], items[1, VectorRows(4), batch]
            factor, matrix = items[2, 0, batch], items[2, SymmetricRows(1), batch]
            chosen = vectors.choose(factor > 0.0, a, b)
            results = a * factor, a - b, a + b * factor, chosen, vectors.matvec(matrix, a), vectors.cross(a, b)
            for item, result in enumerate(results):
                out[item, VectorRows(1), batch] = result + vectors.zeros()
            out[0, 0, batch], out[1, 0, batch] = vectors.dot(a, b), vectors.trace(matrix)

    out = np.zeros((6, 4, items.shape[2]))
    run(items, out)
    a, b, factor, matrix = items[0, 1:4], items[1, 4:], items[2, 0], items[2, 1:][FROM_SIX]
    assert_close(out[5, 1:], np.cross(a, b, axis=0))
    assert_close(out[:5, 1:], [a * factor, a - b, a + b * factor, np.where(factor > 0, a, b), (matrix * a).sum(1)])
    assert_close(out[0, 0], (a * b).sum(0))
    assert_close(out[1, 0], np.trace(matrix))
    assert not out[2:, 0].any()


def test_the_inverse_of_a_symmetric_matrix():
    @compiled
    def run(items, out):
        for batch in batches(items.shape[2]):
            out[0, SymmetricRows(1), batch] = vectors.inverse(items[0, SymmetricRows(0), batch], items[0, 6, batch])

    rng, count = np.random.default_rng(2), 4 * WIDTH
    roots, diagonal = rng.normal(size=(count, 3, 3)), rng.uniform(0.1, 1, count)
    matrices = roots @ roots.mT
    items = np.vstack([matrices[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].T, diagonal])[None].copy()
    items[0, 3, 0], items[0, 6, 1], items[0, :, 2] = np.nan, np.inf, 0  # Their neighbours must not suffer.
    out = np.zeros_like(items)
    run(items, out)
    found = np.moveaxis(out[0, 1:][FROM_SIX], -1, 0)
    assert_close(found[3:], np.linalg.inv(matrices + diagonal[:, None, None] * np.eye(3))[3:])
    assert np.isnan(found[:3]).all()


def test_one_column_as_plain_numbers(items):
    @compiled
    def run(items, out):
        for column in range(items.shape[2]):
            out[1, VectorRows(2), column] -= items[2, XYZ, column] * 0.5
            out[0, XYZ, column] += vectors.as_vector(items[1, 3:, column]) * 2.0

    out, expected = np.ones((2, *items.shape))
    run(items, out)
    expected[1, 2:5] -= 0.5 * items[2, :3]
    expected[0, :3] += 2 * items[1, 3:6]
    assert_close(out, expected)


def test_plain_tuples_still_concatenate():
    assert compiled(lambda a: a + a)((1.0, 2.0, 3.0)) == (1.0, 2.0, 3.0) * 2

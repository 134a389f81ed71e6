import tracemalloc

import numpy as np
import pytest

from wavesim import UsageError
from wavesim.matrix import DTYPES, Arrays, Edges, Exhaustive, Matrix, Random, Snippet
from wavesim.matrix.datatypes import TYPES, Port
from wavesim.matrix.patterns import edges


def seen(inputs, *types):
    """The cases that a reference is given, as a column of bits for each argument."""
    chunks = []

    def reference(*arrays):
        chunks.append([array.view(f"u{array.itemsize}").copy() for array in arrays])
        return 0

    registers = {f"v{2 * n}": type for n, type in enumerate(types)}
    subject = Snippet("v_mov_b32 v30, 0", inputs=registers, outputs={"v30": "u32"})
    report = Matrix(subject, reference=reference, inputs=inputs).run(workers=1)
    assert report.ok, report
    return [np.concatenate(column) for column in zip(*chunks, strict=True)]


def test_exhaustive_gives_every_combination_once():
    a, b = seen(Exhaustive(), "u8", "fp8")
    assert sorted(a.astype(int) * 256 + b) == list(range(65536))


def test_exhaustive_fills_every_element_of_a_packed_type():
    (pairs,) = seen(Exhaustive(), "u8x2")
    assert len(np.unique(pairs, axis=0)) == len(pairs) == 65536


def test_a_sweep_of_many_chunks_has_every_pattern_once():
    ports, counts = [Port("", TYPES["u16"]), Port("", TYPES["u8"])], np.zeros((1 << 16, 256), bool)
    for start in range(0, 2**24, 2**15):
        counts[tuple(Exhaustive()._cases(ports, start, start + 2**15))] = True
    assert counts.all()


@pytest.mark.parametrize("types", [["u16", "u16"], ["u32", "bool"]])
def test_every_bit_varies_in_the_last_chunk_of_a_wide_sweep(types):
    ports = [Port("", TYPES[name]) for name in types]
    total = 1 << sum(port.width for port in ports)
    arrays = Exhaustive()._cases(ports, total - 2**15, total)
    assert len(set(zip(*arrays, strict=True))) == 2**15
    for array, port in zip(arrays, ports, strict=True):
        assert np.bitwise_or.reduce(array ^ array[0]) == 2**port.width - 1


def test_too_many_cases_is_an_error_of_the_cell():
    (result,) = Matrix("v_add_f32", inputs=Exhaustive()).run().results
    assert result.status == "error"
    assert "2^64 cases" in result.error


def test_edges_give_the_whole_product():
    a, b, c = seen(Edges(), "f32", "f32", "f32")
    assert {0, 0x80000000, 1, 0x7FFFFF, 0x7F7FFFFF, 0xFF800000, 0x7F800001} <= set(a.tolist())
    assert len(set(zip(a, b, c, strict=True))) == len(set(a)) ** 3 == len(a)


def test_a_limited_product_still_has_each_edge_of_each_operand():
    columns = seen(Edges(limit=2000), *["f32"] * 9)
    assert {len(set(column)) for column in columns} == {len(edges(TYPES["f32"], False))}


@pytest.mark.parametrize("name", DTYPES)
def test_the_default_limit_covers_the_products_of_edges(name):
    assert len(edges(TYPES[name])) ** 2 <= Edges().limit >= len(edges(TYPES[name], False)) ** 3


def test_random_cases_follow_the_seed_and_never_change():
    a, b = seen(Random(40_000, seed=1), "u32", "u32")
    assert len(set(a) | set(b)) > 79_990
    assert (a[:100] == seen(Random(100, seed=1), "u32")[0]).all()
    assert (a[:100] != seen(Random(100, seed=2), "u32")[0]).all()
    assert a[0] == np.random.PCG64([1, 0, 0, 0]).random_raw() >> 32


def test_weighted_floats_are_often_special():
    x = seen(Random(4000, weighted=True), "f64")[0].view(np.float64)
    tiny = (x != 0) & (abs(x) < 2.0**-1022)
    assert min(np.mean(kind) for kind in (x == 0, tiny, np.isnan(x), np.isinf(x))) > 0.01


def test_arrays_take_values_bits_lists_and_lone_numbers():
    given = Arrays(np.float32([1, 2]), np.uint32([5, 6]), [0.5, -2], 1.0)
    assert [column.tolist() for column in seen(given, "f32", "f32", "f16", "bf16")] == [
        [0x3F800000, 0x40000000],
        [5, 6],
        [0x3800, 0xC000],
        [0x3F80, 0x3F80],
    ]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([np.ones(3), np.ones(3)], "cannot take float64"),
        ([[1.0]], "Arrays has 1"),
        ([np.ones((2, 2), np.float32)] * 2, "ravel"),
        ([[], []], "no cases"),
    ],
)
def test_arrays_that_do_not_suit_a_cell_are_its_error(arrays, message):
    (result,) = Matrix("v_add_f32", inputs=Arrays(*arrays)).run().results
    assert message in result.error


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(UsageError, match="different lengths"):
        Arrays([1], [1, 2])


def test_a_failure_has_its_place_in_the_users_array():
    values = np.zeros(5_000_000, np.uint16)
    values[4_500_000] = 1
    matrix = Matrix("v_mov_b16", reference=lambda a: 0, inputs=[Arrays([0]), Arrays(values)])
    (failure,) = matrix.run(workers=1).results[0].failures
    assert (failure.source, failure.index) == (1, 4_500_000)


def test_memory_does_not_grow_with_the_cases():
    def peak(count):
        tracemalloc.start()
        assert Matrix("v_not_b32", inputs=Random(count)).run(workers=1).ok
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(10_000_000) < 1.2 * peak(1_000_000)

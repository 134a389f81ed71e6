import pytest

from tests.targets import ARCHS
from wavesim.matrix import DTYPES, Compare, Edges, Exact, Expression, Matrix, Random, built_in

# clang 22 adds +0 to the product, and so loses a -0: llvm-project's pull request 214544.
COMPILER_FAULTS = {"gfx1250": {("a * b", "bf16")}}


def test_every_instruction_of_the_default_target_agrees_with_its_reference():
    few = [Edges(limit=256), Random(256, weighted=True)]
    report = built_in(inputs=few, modes=[None]).run(workers=1)
    assert report.ok, report
    assert len(report.results) > 300


@pytest.mark.parametrize("cell", built_in().select("v_fma_f*").cells, ids=str)
def test_a_cell_is_a_test(cell):
    cell.check()


def test_the_unfused_multiply_adds_agree_with_their_reference():
    report = built_in(archs="gfx908").select("v_ma[cd]_f*").run()
    assert report.ok and len(report.results) == 16  # in four MODEs each


def test_the_expressions_have_every_cast():
    pairs = {cell.dtype for cell in built_in("expressions").select("cast").cells}
    assert len(pairs) == len(DTYPES) * (len(DTYPES) - 1) == 17 * 16


def test_a_sum_is_right_in_every_dtype(clang):
    few = [Edges(limit=512), Random(512, weighted=True)]
    report = built_in("expressions", inputs=few).select("a + b/*/O2/*").run(workers=1)
    assert report.ok, report
    assert [result.dtype for result in report.results] == list(DTYPES)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("name", ["instructions", "expressions"])
def test_a_whole_built_in_matrix_passes(name, arch, clang):
    report = built_in(name, archs=arch).run()
    failed = {(result.subject, result.dtype) for result in report.results if not result.ok}
    assert failed <= COMPILER_FAULTS.get(arch, set()), report


@pytest.mark.slow
def test_a_bf16_product_on_gfx1250_is_right_but_for_the_sign_of_zero(clang):
    options = {"dtypes": "bf16", "archs": "gfx1250", "compare": Compare(nans="any", zeros="any")}
    report = Matrix(Expression("a * b"), reference=Exact("mul"), **options).run(workers=1)
    assert report.ok, report

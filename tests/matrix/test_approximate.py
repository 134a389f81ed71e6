"""A result names the instructions behind it whose bits are a guess."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wavesim
from wavesim.matrix import Expression, KernelTemplate, Matrix, OtherTarget, Random, Snippet

DOT = "v_dot2_f32_f16"  # measured on gfx1100, and a guess on gfx1030
SNIPPET = Snippet(
    f"{DOT} v3, v0, v1, v2",
    inputs={"v0": "f16x2", "v1": "f16x2", "v2": "f32"},
    outputs={"v3": "f32"},
    name="sum",
)
CALL = "__builtin_amdgcn_fdot2({0}, {0}, 0.0f, false)"


def matrix(subject=SNIPPET, reference=lambda a, b, c: c, arch="gfx1030", **options):
    return Matrix(subject, reference=reference, archs=arch, inputs=Random(9), **options)


@pytest.mark.parametrize("subject", [DOT, SNIPPET])
@pytest.mark.parametrize(("arch", "named"), [("gfx1030", {DOT}), ("gfx1100", set())])
def test_the_subject_counts(subject, arch, named):
    assert matrix(subject, arch=arch).run().results[0].approximate == named


def test_compiled_subjects_count(clang):
    pair = "__builtin_bit_cast(_Float16 __attribute__((ext_vector_type(2))), a)"
    expression = Expression(CALL.format(pair), arguments=["a"])
    kernel = KernelTemplate(
        f"""kernel void k(global R *o, global const T *a) {{
            int i = get_global_id(0); o[i] = {CALL.format("as_half2(a[i])")}; }}""",
        inputs=1,
    )
    results = matrix([expression, kernel], np.copy, dtypes="f32").run().results
    assert len(results) == 2
    for result in results:
        (mnemonic,) = result.approximate
        assert mnemonic in (DOT, "v_dot2c_f32_f16")


@pytest.mark.parametrize(
    "reference",
    [
        OtherTarget("gfx1030"),
        wavesim.op(DOT, arch="gfx1030"),
        lambda *arrays: SNIPPET(*arrays, arch="gfx1030"),
        lambda *arrays: wavesim.op(DOT, arch="gfx1030")(*arrays),
    ],
)
def test_the_reference_counts(reference):
    assert matrix(DOT, reference, "gfx1100").run().results[0].approximate == {DOT}


@pytest.mark.slow
def test_workers_and_checkpoints_keep_the_names(tmp_path):
    for _ in range(2):
        report = matrix(modes=[None, 0]).run(workers=2, checkpoint=tmp_path / "run")
        assert [(x.approximate, x.run_again) for x in report.results] == [({DOT}, ())] * 2


def test_every_form_of_a_passing_report_has_them():
    report = Matrix(SNIPPET, reference=SNIPPET, archs="gfx1030", inputs=Random(9)).run()
    assert report.ok
    assert "ok?" in str(report)
    assert report.records()[0]["approximate"] == [DOT]
    assert json.loads(report.to_json())["cells"][0]["approximate"] == [DOT]
    forms = [report, report.__rich__(), report.to_html(), report._repr_html_(), report.to_junit()]
    for form in (*forms, report.results[0], report.plot().get_suptitle()):
        assert f"rests on approximate {DOT}" in str(form)


def test_an_assertion_has_them():
    with pytest.raises(AssertionError, match=f"approximate {DOT}"):
        matrix().cells[0].check()


def test_a_passing_check_gives_them():
    assert matrix(reference=SNIPPET).cells[0].check().approximate == {DOT}


def test_a_reference_in_another_thread_counts():
    def reference(*arrays):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(wavesim.op(DOT, arch="gfx1030"), *arrays).result()

    assert matrix(DOT, reference, "gfx1100").run(workers=1).results[0].approximate == {DOT}


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_doubt_about_data_counts_only_with_such_data(value):
    name = "v_cvt_scalef32_pk_fp4_f32"
    convert = wavesim.op(f"{name} v0, v1, v1, 1.0", arch="gfx950")

    def reference(a, b, c):
        convert(*(np.full(1, value if x.type == "f32" else 0, x.dtype) for x in convert.inputs))
        return c

    (result,) = matrix(DOT, reference, "gfx1100").run(workers=1).results
    assert result.approximate == ({name} if np.isnan(value) else set())


def test_the_reciprocal_that_flags_integers_has_a_reference():
    assert Matrix("v_rcp_iflag_f32", inputs=Random(99)).cells[0].check().cases == 99

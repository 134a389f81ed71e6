"""LLVM IR as a subject, and the axes of every compiled one."""

import json

import numpy as np
import pytest

from tests.llvm_tools import tool
from wavesim.errors import UsageError
from wavesim.matrix import IR, Compare, Exact, Expression, KernelTemplate, Matrix, Random, load

pytestmark = pytest.mark.usefixtures("clang")

FEW = Random(200, weighted=True)

LLC_TEST = """; RUN: llc -mtriple=amdgcn -mcpu=tahiti < %s | FileCheck %s
target triple = "amdgcn--"
@table = internal addrspace(4) constant [2 x i32] [i32 10, i32 20]

define internal fastcc signext i8 @"half of"(i8 signext %x) alwaysinline {
  %half = ashr i8 %x, 1 ; define i8 @commented(i8 %x) {
  ret i8 %half
}
; CHECK-LABEL: {{^}}mixed:
define hidden noundef { i32, i1 } @mixed(i8 noundef signext %a, i32 inreg %b, i1) local_unnamed_addr #0 {
  %half = call fastcc signext i8 @"half of"(i8 signext %a)
  %wide = sext i8 %half to i32
  %index = zext i1 %0 to i32
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %entry = load i32, ptr addrspace(4) %at
  %sum = add i32 %wide, %entry
  %both = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %sum, i32 %b)
  ret { i32, i1 } %both
}
define amdgpu_ps float @shader(float %unused, i32 inreg %n, float %x) #1 {
  %y = sitofp i32 %n to float
  %product = fmul float %x, %y
  ret float %product
}
define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  ret void
}
attributes #0 = { nounwind }
attributes #1 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
"""  # noqa: E501


def binary(type, operation="add", convention="", attributes=""):
    head = f"define {convention} {type} @f({type} %a, {type} %b) {attributes}"
    return f"{head} {{\n  %r = {operation} {type} %a, %b\n  ret {type} %r\n}}"


def test_a_function_among_others_with_calls_a_table_and_two_results():
    a, b, c = np.int8([-7, 100, 2]), np.int32([5, -1, 0]), [False, True, True]
    sums, carries = IR(LLC_TEST, "mixed")(a, b, c)
    assert sums.tolist() == [11, 69, 21] and carries.tolist() == [False, True, False]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
def test_a_shader_has_its_own_registers_and_mode(arch):
    result = IR(LLC_TEST, "@shader")(9.0, np.int32([2, 3]), np.float32([1.5, 1e-40]), arch=arch)
    assert result.tolist() == [3, 0]


@pytest.mark.slow
def test_a_function_runs_in_the_mode_of_its_attributes():
    flushing = binary("float", "fadd", attributes='"denormal-fp-math-f32"="preserve-sign"')
    assert IR(flushing)(np.float32([1e-40, 1]), np.float32(0)).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("type", "a", "b", "expected"),
    [
        ("i24", np.int32(0x7FFFFFFF), np.int32(2), 1),
        ("<3 x i16>", np.int16([1, 2, 3]), np.int16([10, 20, -30]), [11, 22, -27]),
        ("i128", np.int64([-1, 0]), np.int64([1, 5]), [0, 6]),
    ],
)
def test_odd_types(type, a, b, expected):
    assert IR(binary(type))(a, b).tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("convention", ["fastcc", "amdgpu_gfx", "amdgpu_ps"])
@pytest.mark.parametrize("type", ["i16", "i64", "<2 x i16>", "half", "double", "<3 x float>"])
def test_every_convention_passes_every_type(convention, type):
    operation = "add" if "i" in type else "fadd"
    text = binary(type, operation, convention)
    subjects = [IR(x, levels=["O0", "O2"]) for x in (text, text.replace(" %a,", " inreg %a,", 1))]
    options = {"archs": ["gfx1100", "gfx942"], "inputs": FEW, "compare": Compare(nans="any")}
    report = Matrix(subjects, reference=np.add, **options).run(workers=1)
    assert report.ok, report


def test_dtypes_choose_the_sign_of_integers():
    shift = IR("define i32 @f(i32 %a) {\n %r = lshr i32 %a, 1\n ret i32 %r\n}")
    report = Matrix(shift, dtypes=["i32", "u32"], reference=lambda a: a >> 1, inputs=FEW).run()
    assert [(x.id, x.status) for x in report.results] == [
        ("f/i32/O2/gfx1100", "fail"),
        ("f/u32/O2/gfx1100", "pass"),
    ]
    assert report.results[0].compiler.count("clang version 22") == 1


@pytest.mark.slow
def test_a_matrix_with_no_arch_takes_that_of_the_ir():
    attributes = '"target-cpu"="gfx1030" "target-features"="+wavefrontsize64"'
    subject = IR(binary("i32", attributes=attributes))
    (result,) = Matrix(subject, reference=np.add, inputs=FEW).run().results
    assert result.ok and (result.arch, result.wave_size) == ("gfx1030", 64)
    (result,) = Matrix(subject, reference=np.add, archs="gfx942").run().results
    assert '"target-cpu"="gfx1030"' in result.error


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LLC_TEST, {}, "defines 4 functions.*\n.*mixed, shader"),
        (LLC_TEST, {"function": "commented"}, "does not define @commented"),
        (LLC_TEST, {"function": "kernel"}, "is a kernel"),
        (binary("ptr addrspace(1)"), {}, "%a has the type ptr"),
        (binary("<5 x i32>"), {}, "%a is a <5 x i32>"),
        (binary("i32", convention="amdgpu_cs_chain"), {}, "convention amdgpu_cs_chain"),
        ("define void @f(i32 %a) {\n ret void\n}", {}, "returns void"),
        (binary("i32")[:-1], {}, "brackets that start on line 1"),
        ("a + b", {}, "defines no function"),
        (binary("i32"), {"levels": "Os"}, "a level"),
        (binary("i32"), {"selectors": "fast"}, "a selector"),
    ],
)
def test_what_cannot_run_says_why(text, options, message):
    with pytest.raises(UsageError, match=message):
        IR(text, **options)


def test_poison_cannot_be_seen_so_it_cannot_be_made_to_fail():
    with pytest.raises(UsageError, match="which cases of f are undefined"):
        Matrix(IR(binary("i32", "shl")), reference=np.left_shift, undefined="fail")


def test_each_axis_is_in_the_id_only_if_it_is_used():
    axes = {"compilers": ["clang-19", "clang-22"], "selectors": ["sdag", "GlobalISel"]}
    template = KernelTemplate("kernel void k() {}", inputs=1, **axes)
    for subject in (IR(binary("i32"), **axes), Expression("a", **axes), template):
        assert [x.id.split("/", 2)[2] for x in Matrix(subject, dtypes="i32").cells] == [
            f"O2/{compiler}/{selector}/gfx1100"
            for compiler in axes["compilers"]
            for selector in ("SelectionDAG", "GlobalISel")
        ]
    assert Matrix(Expression("a"), dtypes="i32").cells[0].id == "a/i32/O2/gfx1100"


@pytest.mark.slow
def test_global_isel_does_not_fall_back():
    strict = """define float @f(float %a) strictfp {
      %r = call float @llvm.experimental.constrained.log2.f32(float %a,
          metadata !"round.dynamic", metadata !"fpexcept.strict")
      ret float %r
    }"""
    (result,) = Matrix(IR(strict, selectors="gisel"), reference=np.log2).run().results
    assert "unable to" in result.error and "22" in result.compiler


def test_a_miscompile_is_found_from_a_file_and_kept_by_a_checkpoint(tmp_path, capsys):
    """llvm/llvm-project pull 201186: division of 24 bits through a reciprocal can be off by one."""
    tool("clang-19")
    (tmp_path / "divide.ll").write_text(
        "define i32 @f(i32 %a, i32 %b) {\n %x = and i32 %a, 16777215\n %y = and i32 %b, 16777215\n"
        " %q = udiv i32 %x, %y\n ret i32 %q\n}"
    )
    (tmp_path / "m.toml").write_text(
        'subjects = [{ ir_file = "divide.ll", compilers = ["clang-19"] }]\n'
        'reference = { exact = "div" }\ninputs = { arrays = [[7, 0xe3170d], [2, 0xc32]] }'
    )
    first, again = (load(tmp_path / "m.toml").run(checkpoint=tmp_path / "c") for _ in range(2))
    (failure,) = first.results[0].failures
    assert (failure.actual.value, failure.expected.value) == (4767, 4766)
    assert again.results == first.results and not again.results[0].run_again
    (cell,) = json.loads(again.to_json())["cells"]
    assert "version 19" in cell["compiler"] and cell["id"] == "f/i32/O2/clang-19/gfx1100"
    exec(failure.python)
    assert capsys.readouterr().out == "4767\n"


def test_a_file_may_not_name_any_program(tmp_path):
    (path := tmp_path / "m.toml").write_text(
        'subjects = [{ expression = "a", Compilers = "./cc" }]'
    )
    with pytest.raises(UsageError, match=r"may not run '\./cc'"):
        load(path)


@pytest.mark.slow
def test_an_expression_of_two_dtypes():
    matrix = Matrix(
        Expression("a * b"),
        dtypes="f32,i8",
        reference=np.multiply,
        inputs=FEW,
        compare=Compare(nans="any"),
    )
    assert matrix.run().ok


@pytest.mark.slow
def test_undefined_cases_can_fail_although_their_results_agree():
    def run(undefined):
        options = {"dtypes": "i32", "inputs": FEW, "undefined": undefined}
        return Matrix(Expression("a + b"), reference=Exact("add"), **options).run()

    skipped, failed = run("skip").results[0], run("fail")
    (result,) = failed.results
    assert skipped.ok and result.status == "fail" and result.cases == 200
    assert result.mismatches == result.undefined == skipped.undefined > 0
    assert "undefined" in result.failures[0].cause and "left out" not in str(failed)
    assert not -(2**31) <= sum(int(x.value) for x in result.failures[0].inputs) < 2**31


@pytest.mark.slow
def test_checks_reach_ir():
    unset = """define i32 @f(i32 %a) {
      %slot = alloca i32, addrspace(5)
      %old = load volatile i32, ptr addrspace(5) %slot
      %r = or i32 %a, %old
      ret i32 %r
    }"""
    (result,) = Matrix(IR(unset), reference=np.positive, inputs=FEW, check="all").run().results
    assert "uninitialised" in result.error

"""LLVM IR as a source, and the choice of a compiler."""

import shutil
import subprocess

import numpy as np
import pytest

import wavesim
from wavesim.cli import main
from wavesim.errors import CompileError, UsageError

TRIPLE = """; RUN: llc -mtriple=amdgcn -mcpu=tahiti < %s | FileCheck %s
define amdgpu_kernel void @k(ptr addrspace(1) %out) #0 {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %x = call i32 @triple(i32 %i)
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %x, ptr addrspace(1) %p
  ret void
}
define internal i32 @triple(i32 %i) {
  %x = mul i32 %i, 3
  ret i32 %x
}
attributes #0 = { nounwind }
"""


def launched(module):
    out = np.zeros(8, np.int32)
    module["k"].launch(1, 8, [out])
    assert out.tolist() == [0, 3, 6, 9, 12, 15, 18, 21]
    return module


def test_ir_runs_and_no_optimiser_inlines_its_call():
    kernel = launched(wavesim.compile(TRIPLE))["k"]
    assert "triple" in kernel._code.symbols


def test_files_of_text_and_bitcode(tmp_path, capsys):
    text, bitcode = tmp_path / "k.ll", tmp_path / "k.bc"
    text.write_bytes(b"\xef\xbb\xbf" + TRIPLE.replace("\n", "\r\n").encode())
    launched(wavesim.compile(text, arch="gfx942"))
    if not (assembler := shutil.which("llvm-as-19")) or not shutil.which("clang-19"):
        pytest.skip("needs LLVM 19")
    subprocess.run([assembler, "-o", bitcode], input=TRIPLE.encode(), check=True)
    launched(wavesim.compile(str(bitcode), compiler="clang-19"))
    assert main(["disasm", str(bitcode), "--compiler", "clang-19"]) == 0
    assert "s_swappc_b64" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("attribute", "wave_size", "message"),
    [
        ('"target-cpu"="gfx90a"', None, "gfx90a"),
        ('"target-features"="+wavefrontsize64"', 32, "for wave64, not wave32"),
        ('"target-features"="+dpp"', 64, "for wave32, not wave64"),
    ],
)
def test_attributes_may_not_contradict_the_target(attribute, wave_size, message):
    with pytest.raises(UsageError, match=message):
        wavesim.compile(TRIPLE.replace("nounwind", attribute), wave_size=wave_size)


def test_errors_name_their_cause():
    with pytest.raises(CompileError, match=r"<source>:10:\d+: error"):
        wavesim.compile(TRIPLE.replace("mul", "mull"), language="llvm")
    with pytest.raises(CompileError, match=r"Only PHI nodes|[Bb]roken module"):
        wavesim.compile(TRIPLE.replace("mul i32 %i", "mul i32 %x"))
    with pytest.raises(CompileError, match="compiler names 'clang-0'"):
        wavesim.compile(TRIPLE, compiler="clang-0")

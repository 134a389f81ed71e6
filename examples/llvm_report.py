"""From a miscompile in an LLVM report to the compilers, levels and inputs that show it.

llvm/llvm-project pull 201186: a division of 24 bits goes through v_rcp_f32, whose last bit can put
the quotient off by one. Run it with `python examples/llvm_report.py`. It needs clang 19 and 22.
"""

from wavesim.matrix import IR, Matrix

TEXT = """define i24 @udiv24(i24 %a, i24 %b) {
  %quotient = udiv i24 %a, %b
  ret i24 %quotient
}"""
subject = IR(TEXT, levels=["O0", "O2"], compilers=["clang-19", "clang-22"])
matrix = Matrix(
    subject, reference=lambda a, b: a % 2**24 // (b % 2**24), where=lambda a, b: b % 2**24 != 0
)
print(matrix.run())

"""Runs graphics code, which no kernel can call, as a snippet. Operands fill registers in order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wavesim.errors import UsageError
from wavesim.isa.encoding.decode import decode
from wavesim.isa.mode import Mode
from wavesim.isa.targets import find_target
from wavesim.matrix.builds import Build
from wavesim.matrix.datatypes import Port
from wavesim.matrix.ir.prototype import Operand, Prototype
from wavesim.matrix.registers import TypedRegister
from wavesim.matrix.snippets import as_function
from wavesim.matrix.subjects import Function, Setting
from wavesim.toolchain.asm.program import Program, SourceLine
from wavesim.toolchain.clang.driver import code_object
from wavesim.toolchain.clang.job import make_job
from wavesim.toolchain.loader.elf import FUNCTION, Elf

_AS_A_FUNCTION = "remove its calling convention, to run it as an ordinary function"
_CALLED = "amdgpu_gfx"  # a function that shaders call
_CALLED_REGISTERS = {"s": range(4, 30), "v": range(32)}
_SHADER_REGISTERS = {"s": range(40), "v": range(128)}
_ALL_INPUTS = ' "InitialPSInputAddr"="16777215" '  # or unused ones would get no register


def shader(
    function: Prototype,
    ports: tuple[tuple[Port, ...], tuple[Port, ...]],
    build: Build,
    setting: Setting,
) -> Function:
    files = ["s" if operand.is_uniform else "v" for operand in function.arguments]
    inputs = list(_registers(function, function.arguments, ports[0], files))
    # A shader returns its integers, and doubles as pairs of them, in scalar registers.
    is_called = function.convention == _CALLED
    files = ["v" if is_called or x.dtype.name in ("f16", "f32") else "s" for x in ports[1]]
    outputs = list(_registers(function, function.results, ports[1], files))
    if setting.mode is None:
        setting = replace(setting, mode=_mode(function, setting))
    return as_function(_program(function, build, setting), inputs, outputs, setting)


def _registers(
    function: Prototype, operands: Sequence[Operand], ports: Sequence[Port], files: Sequence[str]
) -> Iterator[TypedRegister]:
    room = _CALLED_REGISTERS if function.convention == _CALLED else _SHADER_REGISTERS
    taken = {file: registers.start for file, registers in room.items()}
    for operand, port, file in zip(operands, ports, files, strict=True):
        # Where these go has changed between releases of LLVM.
        is_odd = operand.stored != operand.type or (port.count and port.dtype.width == 8)
        if is_odd or (operand.is_uniform and file != "s") or port.dtype.name == "bf16":
            spelt = " ".join([operand.type, *operand.passing])
            message = f"{operand.name} of an {function.convention} cannot be {spelt}"
            raise UsageError(message, hint=_AS_A_FUNCTION)
        yield (register := TypedRegister(port, file, taken[file]))
        taken[file] += register.count
        if taken[file] > room[file].stop:
            message = f"an {function.convention} has no registers left for {operand.name}"
            raise UsageError(message, hint=_AS_A_FUNCTION)


def _mode(function: Prototype, setting: Setting) -> Mode:
    """What the compiler takes the driver to have set."""
    attributes, mode = function.attributes, setting.effective_mode
    wide = attributes.get("denormal-fp-math", "ieee")
    narrow = attributes.get("denormal-fp-math-f32", wide)
    mode = Mode(mode, denormals_f32=_denormals(narrow), denormals_f16_f64=_denormals(wide))
    if not find_target(setting.arch).ieee_mode_bits:
        return mode
    ieee = attributes.get("amdgpu-ieee", "true" if function.convention == _CALLED else "false")
    return Mode(
        mode, ieee=ieee == "true", dx10_clamp=attributes.get("amdgpu-dx10-clamp") != "false"
    )


def _denormals(attribute: str) -> str:
    outputs, _, inputs = attribute.partition(",")
    kept = [side in ("ieee", "dynamic") for side in (outputs, inputs or outputs)]
    return [["flush", "flush_outputs"], ["flush_inputs", "keep"]][kept[0]][kept[1]]


def _program(function: Prototype, build: Build, setting: Setting) -> Program:
    code, definition = function.code, function.definition
    if "InitialPSInputAddr" in function.attributes:
        code = re.sub(r'"InitialPSInputAddr"\s*=\s*"[^"]*"', _ALL_INPUTS, code)
    elif function.convention == "amdgpu_ps":
        code = code[: definition.attributes_at] + _ALL_INPUTS + code[definition.attributes_at :]
    options = [*build.flags, "-target", "amdgcn-amd-amdpal"]  # amdhsa has no shaders
    job = make_job(code, "llvm", setting.arch, setting.wave_size, options, build.compiler)
    file = Elf(memoryview(code_object(job)))
    table = next(n for n, section in enumerate(file.sections) if section.kind == "SHT_SYMTAB")
    symbols = (each for each in file.symbols(table) if each.kind == FUNCTION)
    if (symbol := next((each for each in symbols if each.name == definition.name), None)) is None:
        raise UsageError(f"the compiler left {definition.symbol} out", hint="make it external")
    if any(
        each.kind in ("SHT_RELA", "SHT_REL") and each.info == symbol.section
        for each in file.sections
    ):
        message = f"the shader {definition.symbol} uses a variable or another function"
        raise UsageError(message, hint=_AS_A_FUNCTION)
    data = bytes(file.sections[int(symbol.section)].data[symbol.value :][: symbol.size])
    target, lines, offset = find_target(setting.arch), dict[int, SourceLine](), 0
    while offset < len(data):
        instruction = decode(data, offset, target, job.wave_size)
        lines[offset] = SourceLine(len(lines) + 1, instruction.mnemonic)
        offset += len(instruction.code)
    return Program(code=data, arch=target.arch, wave_size=job.wave_size, lines=lines)

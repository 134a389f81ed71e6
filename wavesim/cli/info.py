"""`wavesim info`: what a program holds, and whether wavesim can run it."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from wavesim.cli.programs import add_program_options, load_program
from wavesim.compiler.steps import compiler_for
from wavesim.errors import DecodeError, PseudocodeError, UnsupportedInstruction
from wavesim.isa.encoding.decode import decode
from wavesim.isa.semantics import built_in
from wavesim.runtime.launch.arguments import describe
from wavesim.runtime.launch.functions import Function, functions_of
from wavesim.runtime.launch.kernel import Kernel
from wavesim.toolchain.loader.names import plain_name


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_options(parser)


def run(options: argparse.Namespace) -> None:
    module = load_program(options)
    kernels = [module[options.kernel]] if options.kernel else list(module.values())
    print(f"target {module.arch}")
    for kernel in kernels:
        print(f"\nkernel {plain_name(kernel.name)}")
        for label, text in _facts(kernel):
            print(f"  {label:<12}{text}")
    if module.globals:
        print()
    for name, data in module.globals.items():
        print(f"global {plain_name(name)}: {data.size:,} bytes")

    unsupported: dict[str, str] = {}
    for function in functions_of(module, kernels[0] if options.kernel else None):
        for what, address in _unsupported(function):
            if what not in unsupported:
                unsupported[what] = function.code.location(address)
    print("\nunsupported instructions:" + ("" if unsupported else " none"))
    for what, place in unsupported.items():
        print(f"  {what}, first at {place}")


def _facts(kernel: Kernel) -> Iterator[tuple[str, str]]:
    descriptor, metadata = kernel._descriptor, kernel._metadata
    if kernel.name != plain_name(kernel.name):
        yield "symbol", kernel.name
    for index, parameter in enumerate(kernel._explicit):
        yield f"argument {index}", f"{describe(parameter)}, at offset {parameter.offset}"
    if not kernel._described:
        yield "arguments", "not described: they are laid out as in a C struct"
    required = "x".join(map(str, metadata.required_block))
    yield "block", required or f"up to {metadata.max_block} work-items"
    if kernel.cluster:
        yield "cluster", f"{'x'.join(map(str, kernel.cluster))} workgroups"
    yield "waves", f"{descriptor.wave_size} lanes, {descriptor.vgpr_count} VGPRs"
    yield "MODE", f"{descriptor.mode:#x}"
    yield "LDS", f"{descriptor.lds_size:,} bytes"
    stack = ", and a dynamic stack" if descriptor.uses_dynamic_stack else ""
    yield "scratch", f"{descriptor.scratch_size:,} bytes for each work-item{stack}"
    yield "occupancy", kernel._occupancy()


def _unsupported(function: Function) -> Iterator[tuple[str, int]]:
    """Prepares each instruction as a launch would, and gives those that are refused."""
    target, wave_size = function.code.target, function.code.wave_size
    compiler = compiler_for(target, wave_size, built_in())
    offset = 0
    while offset < len(function.data):
        size = 4
        try:
            instruction = decode(function.data, offset, target, wave_size)
            size = len(instruction.code)
            if instruction.mnemonic != "s_code_end":
                compiler.step(function.data, offset, target.default_mode)
        except DecodeError:
            yield "bytes that are no instruction", function.start + offset
        except (UnsupportedInstruction, PseudocodeError):
            yield instruction.mnemonic, function.start + offset
        offset += size

"""Finds the code objects in whatever a user has: ELF, a bundle, a HIP program or assembly."""

from __future__ import annotations

from typing import NamedTuple

from wavesim.errors import CodeObjectError
from wavesim.isa.targets import DEFAULT_ARCH, TARGETS, WITHOUT_ECC, Target, find_target
from wavesim.toolchain.loader import bundles, elf
from wavesim.toolchain.loader.elf import Elf
from wavesim.toolchain.loader.metadata import Metadata

_HSA = 64
_SRAMECC, _SRAMECC_OFF = 0xC00, 0x800  # in the ELF flags
_VERSIONS = {2: 4, 3: 5, 4: 6}  # of the code object, by ELF ABI version
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_GENERIC_VERSION = 1  # the newest that we know, in the top byte of the ELF flags


class Found(NamedTuple):
    files: list[Elf]
    built_for: Target
    runs_on: Target  # for generic code, the member of its family that was asked for


def find_code_objects(data: bytes, arch: str | None, filename: str | None) -> Found:
    wanted = find_target(arch) if arch is not None else None
    if _is_assembly(data):
        from wavesim.toolchain.asm.code_object import assemble_code_object

        data = assemble_code_object(data, arch=arch, filename=filename)
    view = memoryview(data)
    if bundles.is_bundle(view):
        files = _from_bundles(view, arch)
    else:
        files = [_open(view)]
        if files[0].machine != "EM_AMDGPU":
            files = _from_bundles(_fat_binary(files[0]), arch)
    target, *others = map(_target_of, files)
    if any(other is not target for other in others):
        raise elf.corrupt("a bundle's entry is not for the target that it names")
    if wanted is None or wanted.name == target.name:
        return Found(files, target, target)
    if not _runs_on(target.name, wanted.name):
        raise CodeObjectError(f"the code object is for {target.name}, not {wanted.name}")
    needs_ecc_off = target in WITHOUT_ECC.values()
    return Found(files, target, WITHOUT_ECC[wanted.name] if needs_ecc_off else wanted)


def _is_assembly(data: bytes) -> bool:
    if data.startswith((elf.MAGIC, bundles.MAGIC, bundles.COMPRESSED_MAGIC)):
        return False
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.replace(b"\0", b"")  # UTF-16
    words = [b".amdhsa_kernel"] if b"\0" in data[:1024] else [b".amd", b".include"]
    return any(word in data.lower() for word in words)


def _open(data: memoryview) -> Elf:
    start = bytes(data[:4])
    if start == elf.MAGIC:
        return Elf(data)
    if start in _BITCODE:
        hint = "compile it to machine code; with -fgpu-rdc, load the linked program"
        raise CodeObjectError("the file holds LLVM bitcode, not machine code", hint=hint)
    if not start:
        raise CodeObjectError("the file is empty")
    raise CodeObjectError(
        "the file is not a code object, an offload bundle or assembly with an .amdhsa_kernel block",
        hint="wavesim.compile takes OpenCL C and HIP source, and Wave.run bare instructions",
    )


def _fat_binary(host: Elf) -> memoryview:
    for section in host.sections:
        if section.name == ".hip_fatbin" and section.data:
            return section.data
    machine = str(host.machine).removeprefix("EM_")
    raise CodeObjectError(
        f"the file is for machine {machine}, and holds no finished AMD GPU code",
        hint="load a code object, or a linked HIP executable or library",
    )


def _from_bundles(data: memoryview, arch: str | None) -> list[Elf]:
    by_target: dict[str, list[memoryview]] = {}
    for name, content in bundles.read_bundles(data):
        by_target.setdefault(name, []).append(content)
    return [_open(content) for content in by_target[_choose(list(by_target), arch)]]


def _choose(offered: list[str], arch: str | None) -> str:
    """The entry for `arch`. Without one: the only entry we can run, or the default target's."""
    if not offered:
        raise CodeObjectError("the bundle holds no AMD GPU code")
    modelled = [name for name in offered if _processor(name) in TARGETS]
    if arch is None and len(set(map(_processor, modelled))) == 1:
        return modelled[0]
    wanted = (arch or DEFAULT_ARCH).strip().lower()
    fitting = [name for name in modelled if _runs_on(_processor(name), _processor(wanted))]
    if fitting:
        features = set(wanted.split(":"))
        return max(fitting, key=lambda name: len(features & set(name.split(":"))))
    holds = f"the bundle holds code for {', '.join(offered)}"
    if not modelled:
        raise CodeObjectError(f"{holds}, which wavesim does not model", hint=_have())
    raise CodeObjectError(holds + (f", not {arch}" if arch else ""), hint="choose one with arch")


def _processor(name: str) -> str:
    return name.partition(":")[0]


def _runs_on(built_for: str, processor: str) -> bool:
    return processor in TARGETS and built_for in (processor, TARGETS[processor].generic)


def _have() -> str:
    return "it has " + ", ".join(TARGETS)


def _target_of(file: Elf) -> Target:
    if file.machine != "EM_AMDGPU" or file.kind not in ("ET_DYN", "ET_REL"):
        raise CodeObjectError("the file is neither a linked nor a relocatable AMD GPU code object")
    if file.os_abi != _HSA:
        hint = "build it for the triple amdgcn-amd-amdhsa"
        raise CodeObjectError("the code object is not for the HSA runtime", hint=hint)
    if file.abi_version not in _VERSIONS:
        raise CodeObjectError(
            f"the code object has version {file.abi_version + 2}, and wavesim reads 4 to 6",
            hint="build it with -mcode-object-version=5",
        )
    machine = file.flags & 0xFF
    for target in TARGETS.values():
        if target.elf_machine == machine:
            if target.name == target.generic and (version := file.flags >> 24) > _GENERIC_VERSION:
                raise CodeObjectError(
                    f"the code object is for version {version} of {target.name}, "
                    f"and wavesim knows version {_GENERIC_VERSION}",
                    hint="build it for one processor",
                )
            ecc_off = file.flags & _SRAMECC == _SRAMECC_OFF
            return WITHOUT_ECC.get(target.name, target) if ecc_off else target
    name = Metadata(file).target_name() or f"processor {machine:#x}"
    raise CodeObjectError(
        f"the code object is for {name}, which wavesim does not model", hint=_have()
    )

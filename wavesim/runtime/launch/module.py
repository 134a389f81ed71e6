"""A loaded program: its kernels, and the memory that lasts from one launch to the next."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from wavesim import limits
from wavesim.compiler.code import Code
from wavesim.errors import CodeObjectError, CompileError, UsageTypeError
from wavesim.machine.memory.space import AddressSpace
from wavesim.runtime.launch.constructors import construct_variables
from wavesim.runtime.launch.kernel import Kernel
from wavesim.support.displayed import Displayed
from wavesim.support.files import FilePath, read_file
from wavesim.support.foreign_arrays import as_numpy, pin
from wavesim.support.intervals import Intervals
from wavesim.toolchain.loader import descriptor, elf
from wavesim.toolchain.loader.elf import corrupt
from wavesim.toolchain.loader.formats import Found, find_code_objects
from wavesim.toolchain.loader.image import Image
from wavesim.toolchain.loader.metadata import KernelMetadata, Metadata
from wavesim.toolchain.loader.names import Names

if TYPE_CHECKING:
    from wavesim.toolchain.loader.declarations import Declaration
    from wavesim.toolchain.loader.source_lines import LineTable, Source


def load(source: FilePath | bytes | bytearray | memoryview, *, arch: str | None = None) -> Module:
    """Load a code object, an offload bundle, a HIP executable or library, or an assembly file.

    `source` is a path or the file's bytes; a string of several lines is assembly text. `arch`
    picks a target from a bundle, or names the target of assembly that does not say.
    """
    filename = None
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    elif isinstance(source, str) and "\n" in source:
        data = source.encode(errors="replace")
    elif isinstance(source, str | os.PathLike):
        filename = os.fsdecode(source)
        data = read_file(filename, limits.FILE_BYTES, CodeObjectError)
    else:
        raise UsageTypeError(f"load takes a path or bytes, not {type(source).__name__}")
    try:
        return Module(find_code_objects(data, arch, filename))
    except MemoryError:
        raise CodeObjectError(f"{filename or 'the code'} does not fit in memory") from None
    except CodeObjectError as error:
        if filename is None:
            raise
        raise CodeObjectError(f"{filename}: {error.message}", hint=error.hint) from None


class Module(Displayed, Mapping[str, Kernel]):
    """The kernels of a program, by name. Made by `wavesim.load` and `wavesim.compile`."""

    def __init__(self, found: Found) -> None:
        self._target, self._built_for = found.runs_on, found.built_for
        self._space = AddressSpace()
        self._mapping = threading.Lock()
        self._mapped: Intervals[np.dtype[Any]] = Intervals()  # what `map` was given
        self._images: list[Image] = []
        self._line_tables: dict[Image, LineTable] = {}
        self._texts: dict[str, str] = {}  # sources that are in no file, by their names in DWARF
        # Compiles the source again, with its types in DWARF.
        self._debug_build: Callable[[], bytes] | None = None
        kernels: dict[Image, list[Kernel]] = {}
        room = limits.IMAGE_BYTES
        for file in found.files:
            image = Image(file, self._space.reserve(), room)
            image.map_into(self._space)
            room -= image.memory.size
            self._images.append(image)
            kernels[image] = list(self._find_kernels(image, Metadata(file).kernels()))
        self._space.settle()
        self._kernels = Names("kernel", ((k.name, k) for own in kernels.values() for k in own))
        self._globals = Names("global", self._find_globals())
        for image, own in kernels.items():
            construct_variables(image, own)

    @property
    def arch(self) -> str:
        """The target that the code was built for."""
        return self._built_for.arch

    @property
    def globals(self) -> Mapping[str, NDArray[np.uint8]]:
        """The live bytes of each device variable: `module.globals["gain"].view(np.float32)`."""
        return self._globals

    def map(self, array: Any) -> int:
        """Map an array for as long as the module lives, and give its address."""
        given, array = array, as_numpy(array)
        with self._mapping:
            # Launches under way keep the ones they have.
            space, mapped = self._space.copy(), self._mapped.copy()
            address = space.map(array, "mapped array")
            pin(given)
            space.settle()
            mapped.add(address, address + array.nbytes, array.dtype)
            self._space, self._mapped = space, mapped
        return address

    def __getitem__(self, name: str) -> Kernel:
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __reduce__(self) -> NoReturn:
        raise UsageTypeError(
            "a module or a kernel cannot be copied or pickled, as it holds live memory",
            hint="pass its source, path or bytes, and load it again",
        )

    def __repr__(self) -> str:
        return f"<Module for {self.arch}, {repr(self._kernels)[1:]}"

    @cached_property
    def _declarations(self) -> dict[str, list[Declaration]]:
        from wavesim.toolchain.loader.declarations import declarations

        images = self._images
        if self._debug_build:
            with suppress(CompileError):  # a header has changed or gone since
                images = [Image(elf.Elf(memoryview(self._debug_build())), 0)]
        return {name: found for image in images for name, found in declarations(image).items()}

    def _image_at(self, address: int) -> Image:
        return next((i for i in reversed(self._images) if i.base <= address), self._images[0])

    def _source_at(self, address: int) -> Source | None:
        return self._line_table(address).find(address)

    def _line_table(self, address: int) -> LineTable:
        """That of the code at a wave's address. It is empty if the code has no DWARF."""
        from wavesim.toolchain.loader.source_lines import LineTable

        image = self._image_at(address)
        if image not in self._line_tables:
            self._line_tables[image] = LineTable(image, self._texts)
        return self._line_tables[image]

    def _find_kernels(self, image: Image, metadata: dict[str, KernelMetadata]) -> Iterator[Kernel]:
        start, text = image.text()
        labels = {
            symbol.name: symbol.value
            for symbol in image.symbols
            if start <= symbol.value < start + len(text) and symbol.kind != elf.OBJECT
        }
        descriptors = {
            symbol.name: symbol.value
            for symbol in image.symbols
            if symbol.name.endswith(".kd") or symbol.name in metadata
        }
        if missing := metadata.keys() - descriptors.keys():
            raise corrupt(f"its metadata describes {min(missing)!r}, which it does not define")
        codes: dict[int, Code] = {}
        origin = image.base if image.linked else start  # as llvm-objdump counts
        for symbol, address in sorted(descriptors.items(), key=lambda item: item[1]):
            name = symbol.removesuffix(".kd")
            found = descriptor.read_descriptor(image, address, self._target, name)
            if not start <= found.entry < start + len(text) or found.entry % 4:
                raise corrupt(f"kernel {name!r} starts outside the code")
            if found.wave_size not in codes:
                code = Code(text, start, self._target, found.wave_size, labels, origin=origin)
                code.source_at = self._source_at
                codes[found.wave_size] = code
            described = metadata.get(symbol, KernelMetadata())
            yield Kernel(self, name, found, described, codes[found.wave_size])

    def _find_globals(self) -> Iterator[tuple[str, NDArray[np.uint8]]]:
        for image in self._images:
            variables = [symbol for symbol in image.symbols if symbol.kind == elf.OBJECT]
            managed = {
                s.name.removesuffix(".managed"): s for s in variables if s.name.endswith(".managed")
            }
            for symbol in variables:
                name = symbol.name
                if name.endswith((".kd", ".managed")) or name.startswith("__hip_cuid_"):
                    continue
                # HIP reaches a __managed__ variable through a pointer that its runtime sets.
                storage = managed.get(name, symbol)
                if storage is not symbol:
                    image.store(symbol.value, 8, storage.value)
                yield name, image.view(storage.value, storage.size)

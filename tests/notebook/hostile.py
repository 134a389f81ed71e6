"""A kernel whose name, label and source comment would run a script if they were taken as HTML."""

import wavesim
from tests.observers.tracing.kernels import DESCRIPTOR
from wavesim.toolchain.asm.code_object import assemble_code_object
from wavesim.toolchain.loader.source_lines import Source

MARKUP = "</script><img src=x onerror=alert(1)>$x$"


def hostile_kernel():
    name, label = "k" * len(MARKUP), "l" * (len(MARKUP) + 1)
    text = f"{name}: v_mov_b32 v1, 1 \n {label}: s_endpgm" + DESCRIPTOR.replace("NAME", name)
    data = assemble_code_object(text).replace(name.encode(), MARKUP.encode())
    module = wavesim.load(data.replace(label.encode(), f"{MARKUP}2".encode()))
    table = module._line_table(module[MARKUP]._code.base)
    table.find = lambda address: Source("k.cl", 1, 1, f"x = 1; // {MARKUP}")
    return module[MARKUP]

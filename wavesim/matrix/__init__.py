"""For every dtype and operation, does this code give the right bits? See docs/guide/matrices.md."""

from wavesim.matrix.catalogue import built_in
from wavesim.matrix.cells import Cell
from wavesim.matrix.comparison import Compare
from wavesim.matrix.compiled import Expression, KernelTemplate
from wavesim.matrix.datatypes import DTYPES, MX_DTYPES, casts
from wavesim.matrix.definition import Matrix
from wavesim.matrix.inputs import Arrays, Edges, Exhaustive, Random
from wavesim.matrix.ir.subject import IR
from wavesim.matrix.references import Exact, OtherTarget
from wavesim.matrix.report import Report
from wavesim.matrix.results import CellResult
from wavesim.matrix.snippets import Snippet
from wavesim.matrix.toml_files import load

__all__ = [
    "DTYPES",
    "IR",
    "MX_DTYPES",
    "Arrays",
    "Cell",
    "CellResult",
    "Compare",
    "Edges",
    "Exact",
    "Exhaustive",
    "Expression",
    "KernelTemplate",
    "Matrix",
    "OtherTarget",
    "Random",
    "Report",
    "Snippet",
    "built_in",
    "casts",
    "load",
]

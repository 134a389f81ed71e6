"""A checkpoint vouches only for the cell that it recorded."""

import importlib
import json
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesim
from wavesim import UsageError
from wavesim.matrix import (
    Arrays,
    Compare,
    Exact,
    Expression,
    KernelTemplate,
    Matrix,
    Random,
    Snippet,
    work,
)

pytestmark = pytest.mark.thorough

FEW = Random(9)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


IMPORTED = """
def adder(k): return lambda a: a + k
def decorated(f): return lambda *args: f(*args)
class Settings:
    def __init__(self, k): self.k = k
"""


def defined(source):
    imported = {"__name__": "imported"}
    exec(IMPORTED, imported)
    namespace = imported | {"np": np, "__name__": "script"}
    exec(f"import collections, functools, types\n{source}", namespace)
    return namespace["f"]


# Each is right where K is 0, and wrong where it is 1.
REFERENCES = [
    "f = lambda a: a + K",
    "def f(a, k=K): return a + k",
    "f = (lambda k: lambda a: a + k)(K)",
    "f = functools.partial(lambda a, k: a + k, k=K)",
    "k = K\nf = lambda a: a + [k for _ in 'x'][0]",
    "table = {'k': [K]}\nf = lambda a: a + table['k'][0]",
    "table = {'g': lambda a: a + K}\nf = lambda a: table['g'](a)",
    "t = [np.zeros(9999, np.uint32)]\nt[0][5000] = K\nf = lambda a: a + t[0][5000]",
    "@functools.cache\ndef g(): return K\nf = lambda a: a + g()",
    "def f(a):\n from numpy import uint32\n return a + uint32(K)",
    "@np.errstate(all='ignore')\ndef g(a): return a + K\nf = lambda a: g(a)",
    "f = np.vectorize(lambda a: a + K, otypes=[np.uint32])",
    "g = np.frompyfunc(lambda a: a + K, 1, 1)\nf = lambda a: g(a).astype(np.uint32)",
    "class F:\n def __call__(self, a): return a + K\nf = F()",
    "class F:\n def g(self, a): return a + self.k\nx = F()\nx.k = K\nf = x.g",
    "class F:\n @staticmethod\n def g(): return K\nf = lambda a: a + F.g()",
    "class F:\n __slots__ = ()\n def __call__(self, a): return a + K\nf = F()",
    "class F:\n __slots__ = ('k',)\nx = F()\nx.k = K\nf = lambda a: a + x.k",
    "class F(collections.namedtuple('F', 'n')):\n def g(self, a): return a + K\nf = F(0).g",
    "class F(dict):\n def __missing__(self, key): return K\nx = F()\nf = lambda a: a + x[0]",
    "class F:\n @functools.cached_property\n def k(self): return K\nf = lambda a: a + F().k",
    "def f(a): return a + f.k\nf.k = K",
    "x = types.SimpleNamespace(g=lambda a: a + K)\nf = lambda a: x.g(a)",
    "x = collections.defaultdict(lambda: K)\nf = lambda a: a + x[0]",
    "g = adder(K)\nf = lambda a: g(a)",
    "@decorated\ndef g(a): return a + K\nf = lambda a: g(a)",
    "x = Settings(K)\nf = lambda a: a + x.k",
    "m = types.ModuleType('m')\nm.k = K\nf = lambda a: a + m.k",
    "m = types.ModuleType('m')\nm.k = K\nf = lambda a, m=m: a + getattr(m, 'k')",
    "k = K\nf = lambda a: a + globals()['k']",
    "import threading\nlock = threading.Lock()\nf = lambda a: lock and a + K",
    "import os\nos.environ['ADDEND'] = 'K'\nf = lambda a: a + int(os.getenv('ADDEND'))",
    "from dataclasses import *\nD = make_dataclass('D', 'k')\nf = lambda a, d=D(K): a + d.k",
    "import enum\nclass E(enum.Enum):\n k = K\nf = lambda a: a + E.k.value",
    "import wavesim\ng = wavesim.op('v_add_nc_u32 v0, K, v1')\nf = lambda a: g(a)",
    "import wavesim\nw = wavesim.Wave()\nw.m0 = K\nf = lambda a: a + w.m0",
    "def f(a, n=1): return f(a, 0) if n else a + K",
    "import wavesim\np = wavesim.assemble('s_nop K')\nf = lambda a: a + p.code[0]",
    "import wavesim\nk = wavesim.load('''k: .rept 1 + K\ns_nop 0\n.endr\ns_endpgm\n"
    ".rodata\n.amdhsa_kernel k\n"
    ".amdhsa_next_free_vgpr 1\n.amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel''')['k']\n"
    "f = lambda a: a + (k.launch(1, 1).instructions - 2)",
]


@pytest.mark.parametrize("source", REFERENCES)
def test_a_reference_that_has_changed_does_not_inherit_a_pass(path, source):
    def run(k):
        reference = defined(source.replace("K", str(k)))
        return Matrix("v_mov_b32", reference=reference, inputs=FEW).run(checkpoint=path)

    assert run(0).ok
    recorded = path.read_bytes()
    assert run(0).ok
    assert path.read_bytes() == recorded
    changed = run(1)
    assert not changed.ok
    assert "run again because its definition" in changed.summary
    assert path.read_bytes().startswith(recorded)


@pytest.mark.parametrize(
    "change",
    [
        {"subjects": Snippet("s_nop 1", inputs=["v0"], outputs=["v0"])},
        {"subjects": Snippet("s_nop 0", inputs=["v0"], outputs=["v1"])},
        {"inputs": Random(9, seed=1)},
        {"inputs": [FEW, FEW]},
        {"archs": "gfx942"},
        {"wave_size": 64},
        {"modes": 0},
        {"reference": np.invert},
        {"reference": "v_mov_b32"},
        {"compare": Compare(ulps=1)},
        {"where": lambda a: a > 0},
    ],
    ids=lambda change: next(iter(change)),
)
def test_every_argument_of_a_matrix_counts(path, change, monkeypatch):
    subject = Snippet("s_nop 0", inputs=["v0"], outputs=["v0"])
    arguments = {"subjects": subject, "reference": np.copy, "inputs": FEW}
    assert Matrix(**arguments).run(checkpoint=path).ok
    ran, check = [], work.check
    monkeypatch.setattr(work, "check", lambda *unit: ran.append(unit) or check(*unit))
    Matrix(**arguments | change).run(checkpoint=path)
    assert ran


def test_a_reference_that_cannot_be_compared_runs_again(path):
    reference = defined("x = (n for n in 'x')\nf = lambda a: x and a")
    matrix = Matrix("v_mov_b32", reference=reference, inputs=FEW)
    assert matrix.run(checkpoint=path).ok
    assert "cannot be pickled" in matrix.run(checkpoint=path).summary


# Each gives the number in the file k, or 0 if there is none.
READERS = {
    "open": "def g():\n try: return np.fromfile('k', 'u1')[0]\n except OSError: return 0",
    "exists": "import os\ng = lambda: os.path.exists('k')",
    "renamed": "from os.path import isfile as has\ng = lambda: has('k')",
    "glob": "import glob\ng = lambda: len(glob.glob('k*'))",
    "filled cache": "import os\ng = functools.cache(lambda: len(os.listdir()))\ng()",
    "own cache": "import os\nc = []\ndef g():\n c or c.append(len(os.listdir()))\n return c[0]",
    "process": "import subprocess\ng = lambda: len(subprocess.check_output('ls').split())",
    "ctypes": "import ctypes\ng = lambda: ctypes.CDLL(None)['acc' + 'ess'.lower()](b'k', 0) + 1",
    "sqlite": "import sqlite3\ndef g():\n try: sqlite3.connect('file:k?mode=ro', uri=True)\n"
    " except sqlite3.Error: return 0\n return 1",
    "thread": "import os\nfrom concurrent.futures import ThreadPoolExecutor as T\n"
    "g = lambda: len(T().submit(os.listdir).result())",
}


@pytest.mark.parametrize("reader", READERS)
def test_a_reference_that_looks_outside_python_runs_again(path, tmp_path, monkeypatch, reader):
    def run(folder):
        monkeypatch.chdir(folder)
        reference = defined(f"{READERS[reader]}\nf = lambda a: a + np.uint32(g())")
        matrix = Matrix("v_mov_b32", reference=reference, inputs=FEW, modes=[None, 0])
        return matrix.run(checkpoint=path, workers=1).results

    for name in ("empty", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / "other" / "k").write_text("1")
    assert all(result.ok for result in run(tmp_path / "empty"))
    for result in run(tmp_path / "other"):
        assert result.status == "fail"
        assert "reference or `where`" in result.run_again[0]


def test_a_reference_that_only_writes_a_file_is_not_called_again(path, tmp_path):
    calls = tmp_path / "calls"

    def reference(a):
        with calls.open("a") as file:
            file.write("x")
        return a

    for _ in range(2):
        assert Matrix("v_mov_b32", reference=reference, inputs=FEW).run(checkpoint=path)
    assert calls.read_text() == "x"


def test_a_compiled_package_that_is_not_known_runs_again(path):
    matrix = Matrix("v_mov_b32", reference=defined("import PIL.Image\nf = lambda a: PIL and a"))
    assert matrix.run(checkpoint=path).ok
    assert "uses PIL" in matrix.run(checkpoint=path).summary


def test_a_value_of_a_module_that_is_imported_in_the_body_counts(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "knobs", knobs := type(sys)("knobs"))
    reference = defined("def f(a):\n from knobs import k\n return a + k")
    matrix, outcomes = Matrix("v_mov_b32", reference=reference, inputs=FEW), []
    for k in (0, 0, 1):
        knobs.k = k
        (result,) = matrix.run(checkpoint=path).results
        outcomes.append((result.status, bool(result.run_again)))
    assert outcomes == [("pass", False), ("pass", False), ("fail", True)]


def test_an_included_header_counts(path, tmp_path, clang):
    source = """#include "op.h"
        kernel void k(global R *o, global const T *a) {
            int i = get_global_id(0); o[i] = OP a[i]; }"""
    subject = KernelTemplate(source, inputs=1, options=[f"-I{tmp_path}"])
    matrix = Matrix(subject, dtypes="u32", reference=np.invert, inputs=FEW)
    outcomes = []
    for sign in "~~-":
        (tmp_path / "op.h").write_text(f"#define OP {sign}")
        (result,) = matrix.run(checkpoint=path).results
        outcomes.append((result.status, result.run_again))
    assert outcomes == [("pass", ()), ("pass", ()), ("fail", ("its machine code has changed",))]


LAZY = """
import sys, wavesim.matrix as m
def reference(a):
    import mine.part
    return a + mine.part.K
matrix = m.Matrix("v_mov_b32", reference=reference, inputs=m.Random(9), modes=[None, 0])
print(matrix.run(checkpoint="run", workers=int(sys.argv[1])).summary)
"""


def write_package(folder, k):
    (folder / "mine").mkdir(parents=True, exist_ok=True)
    (folder / "mine" / "__init__.py").touch()
    (folder / "mine" / "part.py").write_text(f"K = {k}")


def run_script(folder, workers=1, first=""):
    folders = [folder / first, folder, Path(wavesim.__file__).parent.parent]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = [sys.executable, "-B", "-P", "-c", LAZY, str(workers)]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_module_that_the_reference_imports_as_it_runs_counts(path, tmp_path, workers):
    write_package(tmp_path, 0)
    assert "2 of 2 cells pass" in run_script(tmp_path, workers)
    recorded = path.read_bytes()
    assert "2 of 2 cells pass" in run_script(tmp_path, workers)
    assert path.read_bytes() == recorded
    write_package(tmp_path / "shadow", 2)
    assert "0 of 2 cells pass" in run_script(tmp_path, first="shadow")
    write_package(tmp_path, 1)
    summary = run_script(tmp_path)
    assert "0 of 2 cells pass" in summary
    assert "part.py has changed" in summary


@pytest.mark.slow
def test_wavesims_own_files_and_the_versions_of_packages_count(tmp_path):
    write_package(tmp_path, 0)
    copy = shutil.copytree(Path(wavesim.__file__).parent, tmp_path / "wavesim")
    (about := tmp_path / "mine-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: mine\nVersion: 1")
    assert "run again" not in run_script(tmp_path)
    (about / "METADATA").write_text("Name: mine\nVersion: 2")
    assert "mine was 1 and is 2" in run_script(tmp_path)
    (copy / "matrix" / "small_floats.h").write_text("")
    assert f"{copy} has changed" in run_script(tmp_path)


def test_a_module_that_was_edited_after_its_import_vouches_for_nothing(path, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    reference = defined("def f(a):\n import edited\n return a + edited.K")
    matrix = Matrix("v_mov_b32", reference=reference, inputs=FEW)
    (tmp_path / "edited.py").write_text("K = 0")
    module = importlib.import_module("edited")
    (tmp_path / "edited.py").write_text("K = 1")
    try:
        assert matrix.run(checkpoint=path).ok
        importlib.reload(module)
        assert not matrix.run(checkpoint=path).ok
    finally:
        del sys.modules["edited"]


def test_an_array_that_was_changed_in_place_counts(path):
    cases = np.zeros(3, np.uint32)
    matrix = Matrix("v_mov_b32", reference=np.zeros_like, inputs=Arrays(cases))
    assert matrix.run(checkpoint=path).ok
    cases[1] = 1
    assert not matrix.run(checkpoint=path).ok


def test_another_compiler_does_not_inherit_a_pass(path, clang, monkeypatch):
    compiled = Matrix(Expression("~a"), dtypes="u32", reference=Exact("not"), inputs=FEW)
    matrix = compiled + Matrix("v_not_b32", inputs=FEW)
    assert matrix.run(checkpoint=path).ok
    monkeypatch.setenv("WAVESIM_CLANG", "false")
    assert [result.status for result in matrix.run(checkpoint=path).results] == ["error", "pass"]


def test_cells_can_come_and_go_without_work_being_repeated(path, monkeypatch):
    ran, check = [], work.check
    monkeypatch.setattr(work, "check", lambda *u: ran.append(u[0].variant.name) or check(*u))
    first, second = (Matrix(name, inputs=FEW) for name in ("v_not_b32", "v_mov_b32"))
    for matrix in (first, second + first, second, first + first + second):
        report = matrix.run(checkpoint=path)
        assert [result.cases for result in report.results] == [9] * len(matrix.cells)
    assert ran == ["v_not_b32", "v_mov_b32"]


@pytest.mark.slow
def test_a_reference_is_known_again_in_another_process(path, monkeypatch):
    sources = [source.replace("K", "0") for source in REFERENCES]
    sources.append("s = {'x', 'y', 'z'}\nf = lambda a: a + ('w' in s) + ('w' in {'u', 'v'})")
    script = (
        "from tests.matrix.test_checkpoints import *\n"
        "del os.environ['PYTHONHASHSEED']  # since one reference sees the whole environment\n"
        f"references = map(defined, {sources})\n"
        "first, *rest = [Matrix('v_mov_b32', reference=f, inputs=FEW) for f in references]\n"
        f"assert sum(rest, first).run(checkpoint={str(path)!r})"
    )
    contents = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        subprocess.run([sys.executable, "-c", script], check=True)
        contents.add(path.read_bytes())
    assert len(contents) == 1


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('{"format": "diary", "version": 1}', "not a checkpoint"),
        ("[" * 9999, "not a checkpoint"),
        ('{"format": "wavesim-matrix-checkpoint", "version": 2}', "(?s)version 2.*upgrade"),
    ],
    ids=["foreign", "nested", "later"],
)
def test_a_foreign_or_later_checkpoint_is_refused_and_kept(path, header, message):
    path.write_text(header + "\nmore")
    with pytest.raises(UsageError, match=message):
        Matrix("v_mov_b32", inputs=FEW).run(checkpoint=path)
    assert path.read_text() == header + "\nmore"


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


JUNK = [None, True, -1, 0, 1 << 70, 1.5, float("inf"), "", "f99", [], [1], {}, {"x": 1}]


@pytest.mark.slow
@settings(max_examples=60)
@given(data=st.data(), junk=st.sampled_from(JUNK))
def test_a_record_with_any_value_in_any_place_never_hides_a_failure(tmp_path_factory, data, junk):
    path = tmp_path_factory.mktemp("any") / "run"
    matrix = Matrix("v_sub_f32", reference=np.add, inputs=Arrays([1.0], [2.0]))
    matrix.run(checkpoint=path)
    header, _, line = path.read_bytes().splitlines()
    record = json.loads(line[9:])
    del record["sources"]  # which vary with what pytest has loaded, and which `line` has
    node, key = data.draw(st.sampled_from(list(places_in(record))[1:]))  # all but the cell's name
    node[key] = junk
    text = json.dumps(record).encode()
    path.write_bytes(b"%s\n%08x %s\n%s" % (header, zlib.crc32(text), text, line))
    report = matrix.run(checkpoint=path)
    assert not json.loads(report.to_json())["ok"]
    assert "1 mismatch" in str(report)


@pytest.mark.usefixtures("clang")
def test_cases_that_were_skipped_as_undefined_can_then_fail(path):
    options = {"dtypes": "i32", "reference": Exact("add"), "inputs": Arrays([1, 2**31 - 1], [1, 1])}
    assert Matrix(Expression("a + b"), **options).run(checkpoint=path).ok
    strict = Matrix(Expression("a + b"), undefined="fail", **options)
    assert strict.run(checkpoint=path).results[0].mismatches == 1

import contextlib
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavesim import UsageError, WavesimError
from wavesim.matrix import load

TEXT = """\
# Café
subjects = ["v_add_{dtype}"]
dtypes = ["f16", "f32"]
modes = ["default", { rounding = "toward_zero" }]
reference = { exact = "add" }
inputs = [{ random = 50, seed = 3 }, { edges = true, limit = 7 }]
compare = { nans = "any" }
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mes données").mkdir()
    return tmp_path / "mes données" / "checks.toml"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.upper().replace("TRUE", "true").encode(),
        ("[matrix]\n" + TEXT).encode(),
        ("[[matrix]]\n" + TEXT).encode(),
    ],
)
def test_a_file_is_read_however_it_was_saved(path, data):
    path.write_bytes(data)
    report = load(path).run()
    assert report.summary == "checks: 4 of 4 cells pass (228 cases, 0 mismatches)"
    assert report.results[1].id == "v_add_f16/gfx1100/mode=0x3ff"


def test_arrays_and_kernels_are_found_beside_the_file(path, clang):
    np.save(path.with_name("a.npy"), np.arange(5, dtype=np.uint8))
    kernel = (
        "kernel void f(global R *y, global T *x) { y[get_global_id(0)] = ~x[get_global_id(0)]; }"
    )
    path.with_name("f.cl").write_text(kernel, "utf-16")
    path.write_text(
        'subjects = { kernel_file = "f.cl", inputs = 1, options = ["-cl-mad-enable", "-DX=1"] }\n'
        'dtypes = "u8"\nreference.numpy = "np.invert"\ninputs.arrays = ["a.npy"]'
    )
    (result,) = load(path).run().results
    assert (result.status, result.cases) == ("pass", 5)


def test_headers_are_found_from_the_file_and_not_from_the_current_folder(path, clang, monkeypatch):
    right = {"kernels/first.h": "#define FIRST ~", "include/second.h": "#define SECOND 0"}
    wrong = {"other/first.h": "#define FIRST -", "other/second.h": "#define SECOND 1"}
    kernel = """#include "first.h"
        #include "second.h"
        kernel void f(global R *y, global T *x) {
            y[get_global_id(0)] = FIRST x[get_global_id(0)] + SECOND;
        }"""
    for name, text in (right | wrong | {"kernels/f.cl": kernel}).items():
        (path.parent / name).parent.mkdir(exist_ok=True)
        (path.parent / name).write_text(text)
    path.write_text(
        'subjects = { kernel_file = "kernels/f.cl", inputs = 1, options = ["-Iinclude"] }\n'
        'dtypes = "u8"\nreference.numpy = "invert"\ninputs = "exhaustive"'
    )
    monkeypatch.chdir(path.parent / "other")
    assert load("../checks.toml").run().summary.endswith("(256 cases, 0 mismatches)")


ADD = 'subjects = "v_add_f32"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no subjects"),
        ("subjects = [", "not valid TOML"),
        ("x = " + "[" * 5000, "nested too deeply"),
        ("\nname =\xa0'x'", "name =\\xa0"),
        ("later = 1\nversion = 2", "its version is 2"),
        ("version = true", "write version = 1"),
        (ADD + "dtype = 'f32'", "did you mean dtypes?"),
        (ADD + "archs = 'gfx1100'\nARCHS = 'gfx942'", "a key twice"),
        (ADD + "compare.ulp = 1", "did you mean ulps?"),
        (ADD + "compare.ulps = '1'", "must be an integer"),
        (ADD + "modes = 'fast'", "'fast' is not a mode"),
        (ADD + "inputs = 'all'", "edges, random, exhaustive, arrays"),
        (ADD + "inputs.exhaustive = false", "write exhaustive = true"),
        (ADD + "inputs.arrays = ['none.npy']", "no such file"),
        (ADD + "inputs.arrays = ['checks.toml']", "as a .npy file"),
        (ADD + "reference.numpy = 'load'", "not one of NumPy's ufuncs"),
        (ADD + "reference = { numpy = 'add', exact = 'add' }", "just one of the keys"),
        (ADD + "reference.manual = 'none.pdf'", "cannot read"),
        ("subjects = { snippet = 's_nop 0' }", "needs the key inputs"),
        ("subjects = { expression = 'a', options = '-fplugin=x.so' }", "may not pass"),
        ("[[matrix]]\n" + ADD + "[[matrix]]\nsubjects = 1", "matrix 2: a subject needs"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(path, text, message):
    path.write_text(text, "utf-8")
    with pytest.raises(WavesimError, match=f"(?s)checks.toml: .*{re.escape(message)}"):
        load(path)


def test_a_name_in_an_unknown_encoding_is_not_guessed_at(path):
    path.write_bytes((ADD + 'name = "café"').encode("cp1252"))
    with pytest.raises(UsageError, match="UTF-8"):
        load(path)


def test_wide_text_without_a_bom_is_refused_with_its_cause(path):
    path.write_bytes(ADD.encode("utf-16-le"))
    with pytest.raises(UsageError, match="NUL bytes"):
        load(path)


def test_an_array_of_objects_is_not_unpickled(path):
    np.save(path.with_name("a.npy"), np.array([1, None]))
    path.write_text(ADD + "inputs.arrays = ['a.npy', 'a.npy']")
    with pytest.raises(UsageError, match="file of numbers"):
        load(path)


WORDS = (
    "subjects reference dtypes archs wave_size modes inputs outputs compare matrix name version "
    "snippet expression kernel kernel_file levels options result arguments numpy exact arch arrays "
    "edges random seed weighted ulps rtol nans rounding ieee value v0 f32 v_add_f32 add a"
)
WORD = st.sampled_from(WORDS.split())
VALUES = st.recursive(
    WORD | st.integers(-1, 64) | st.booleans() | st.floats() | st.text(max_size=3),
    lambda items: st.lists(items, max_size=2) | st.dictionaries(WORD, items, max_size=3),
    max_leaves=5,
)
VALID = {
    "subjects": [
        {"snippet": "s_nop 0", "inputs": {"v0": "f32"}, "outputs": ["v0"]},
        {"expression": "a", "arguments": ["a"], "result": "f32", "levels": ["O1"]},
    ],
    "inputs": [{"random": 5, "weighted": True}, {"arrays": [[1.0]]}],
    "modes": [{"ieee": True, "rounding": "toward_zero"}],
    "compare": {"rtol": 0.1},
    "reference": {"arch": "gfx1100"},
    "dtypes": ["f32"],
    "archs": ["gfx1100"],
    "wave_size": 32,
}


def test_the_document_that_is_changed_is_read_as_it_stands(tmp_path, monkeypatch):
    (tmp_path / "valid.toml").touch()
    monkeypatch.setattr(tomllib, "loads", lambda text: VALID)
    assert load(tmp_path / "valid.toml").cells


@pytest.mark.thorough
@settings(max_examples=150)
@given(data=st.data(), value=VALUES)
def test_any_value_in_any_place_is_read_or_refused(tmp_path_factory, data, value):
    def changed(node):
        if not isinstance(node, dict | list) or (node is not VALID and data.draw(st.booleans())):
            return value
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        copy = node.copy()
        copy[key] = changed(node[key])
        return copy

    path, document = tmp_path_factory.getbasetemp() / "any.toml", changed(VALID)
    path.touch()
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(WavesimError):
        patch.setattr(tomllib, "loads", lambda text: document)
        assert load(path).cells

"""Files that a release wrote or read, which every later one must open. Never edit or remake them.

A new version of a format gets new files beside these.
"""

import json
import shutil
from pathlib import Path

import pytest

from wavesim.matrix import checkpoint, load, work

FOLDER = Path(__file__).parent
REPORT = json.loads((FOLDER / "report-1.json").read_text())


def has_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and has_all_of(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(has_all_of, new, old))
    return new == old


@pytest.fixture
def resume(tmp_path, monkeypatch):
    def resume(release):
        monkeypatch.setattr(checkpoint, "__version__", release)
        monkeypatch.setattr(work, "check", lambda *unit: pytest.fail("work was repeated"))
        path = shutil.copy(FOLDER / "checkpoint-1.txt", tmp_path)
        return load(FOLDER / "matrix-1.toml").run(workers=1, checkpoint=path)

    return resume


def test_a_stored_matrix_and_checkpoint_give_all_of_the_stored_report(resume):
    saved = json.loads(resume(REPORT["wavesim"]).to_json())
    assert has_all_of(saved, REPORT | {"wavesim": saved["wavesim"]})
    assert [cell["status"] for cell in saved["cells"]].count("fail") == 1


def test_a_later_release_keeps_the_work_and_says_whose_it_is(resume):
    report = resume("99.0")
    assert [result.cases for result in report.results] == [x["cases"] for x in REPORT["cells"]]
    assert {result.other_releases for result in report.results} == {("0.1.0",)}
    assert "results that wavesim 0.1.0 recorded" in report.summary
    assert "results that wavesim 0.1.0 recorded" in report.results[0].summary


def test_a_stored_matrix_of_compiled_subjects_has_all_its_cells():
    assert [cell.id for cell in load(FOLDER / "compiled-1.toml").cells] == [
        "quotient/f32/O0/gfx1100",
        "quotient/i8->f64/O0/gfx1100",
        "quotient/f32/O2/gfx1100",
        "quotient/i8->f64/O2/gfx1100",
        "copy/f32/O2/gfx1100",
        "copy/i8->f64/O2/gfx1100",
    ]

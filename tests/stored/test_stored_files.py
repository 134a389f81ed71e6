"""Files that a release wrote or read, which every later one must open. Never edit or remake them.

A new version of a format gets new files beside these.
"""

import json
import shutil
from pathlib import Path

from wavesim.matrix import load

FOLDER = Path(__file__).parent
REPORT = json.loads((FOLDER / "report-1.json").read_text())


def has_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and has_all_of(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(has_all_of, new, old))
    return new == old


def test_a_stored_matrix_and_checkpoint_give_all_of_the_stored_report(tmp_path):
    path = Path(shutil.copy(FOLDER / "checkpoint-1.txt", tmp_path))
    matrix, stored = load(FOLDER / "matrix-1.toml"), path.read_bytes()
    report = matrix.run(workers=1, checkpoint=path)
    saved = json.loads(report.to_json())
    assert has_all_of(saved, REPORT | {"wavesim": saved["wavesim"]})
    assert [cell["status"] for cell in saved["cells"]].count("fail") == 1
    assert "run again because wavesim 0.1.0 did not record" in report.summary

    extended = path.read_bytes()
    assert extended.startswith(stored)
    assert "run again" not in matrix.run(workers=1, checkpoint=path).summary
    assert path.read_bytes() == extended


def test_a_stored_matrix_of_compiled_subjects_has_all_its_cells():
    assert [cell.id for cell in load(FOLDER / "compiled-1.toml").cells] == [
        "quotient/f32/O0/gfx1100",
        "quotient/i8->f64/O0/gfx1100",
        "quotient/f32/O2/gfx1100",
        "quotient/i8->f64/O2/gfx1100",
        "copy/f32/O2/gfx1100",
        "copy/i8->f64/O2/gfx1100",
    ]

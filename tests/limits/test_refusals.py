"""Past a limit, the refusal comes in little memory and after little work."""

from tests.limits.capped import capped, needs_caps

pytestmark = needs_caps

CLAIMS_A_PETABYTE = "b'CCOB' + struct.pack('<HHQQQ', 3, 0, 40, 1 << 50, 0) + zlib.compress(b'')"
REFUSALS = {
    "wavesim.assemble('.space 1 << 40')": "passes the limit of 268435456 bytes",
    f"wavesim.load({CLAIMS_A_PETABYTE})": "inflates past the limit of 2,147,483,648 bytes",
    "wavesim.load('huge')": "the limit is 2,147,483,648",
    "wavesim.compile(pathlib.Path('huge'))": "the limit is 67,108,864",
    "wavesim.read_manual('huge')": "the limit is 67,108,864",
    "wavesim.matrix.load('huge')": "the limit is 16,777,216",
    "wavesim.matrix.load('nested.toml')": "nested too deeply",
    "wavesim.Wave(batch=1 << 11, lds_size=0).run('s_nop 0', trace=range(1 << 11))": "at most 1,024",
    "wavesim.Wave(batch=1 << 30)": "at most 1,048,576",
    "wavesim.Wave(batch=1 << 20)": "do not fit in memory",
    "wavesim.Wave().run('again: s_barrier\\ns_branch again', max_steps=1000)": "still running",
}


def test_input_past_a_limit_is_refused_in_little_memory_and_work(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with open("huge", "wb") as sparse:
        sparse.truncate(3 << 30)
    (tmp_path / "nested.toml").write_text("subjects = " + "[" * 100_000)
    for words, outcome in zip(REFUSALS.values(), capped(REFUSALS), strict=True):
        assert words in outcome.text
        assert outcome.calls < 1_000_000, outcome  # most of them import a module

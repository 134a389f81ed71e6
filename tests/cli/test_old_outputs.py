"""What a failed command leaves cannot be taken for its result."""

from pathlib import Path

import pytest

from tests.observers.tracing.kernels import DESCRIPTOR

RUN = "run", "k.s", "--block", 1, "--trace", "out.html"
LAST_OF_MANY = "--grid", 1_000_000, "--trace-wave", 999_999


def write_kernel(body):
    Path("k.s").write_text(f"k:\n{body}\ns_endpgm\n" + DESCRIPTOR.replace("NAME", "k"))


@pytest.mark.parametrize(
    ("body", "more", "cause"),
    [
        ("s_trap 2", LAST_OF_MANY, "wave 999999 never started"),
        ("nonsense", [], "unknown instruction"),
        ("s_nop 0", ["missing.npy"], "cannot read"),
        ("s_nop 0", ["--trace-wave", 1], "at most 0"),
    ],
)
def test_a_run_with_no_trace_removes_the_earlier_page(wavesim_command, body, more, cause):
    write_kernel("s_nop 0")
    assert wavesim_command(*RUN)[0] == 0
    write_kernel(body)
    status, _, errors = wavesim_command(*RUN, *more)
    assert status == 1 and cause in errors and "out.html was removed" in errors
    assert not Path("out.html").exists()


def test_a_failed_run_keeps_the_page_that_it_wrote(wavesim_command):
    write_kernel("s_trap 2")
    for _ in range(2):
        status, _, errors = wavesim_command(*RUN)
        assert status == 1 and "out.html" not in errors
        assert "s_trap" in Path("out.html").read_text()


@pytest.mark.parametrize("text", ["", "<html><body>my notes</body></html>" * 9])
def test_a_file_that_is_no_page_is_kept_and_named(wavesim_command, text):
    write_kernel("s_trap 2")
    Path("out.html").write_text(text)
    assert "out.html was not written" in wavesim_command(*RUN, *LAST_OF_MANY)[2]
    assert Path("out.html").read_text() == text


@pytest.mark.parametrize(
    "command",
    [("asm", "k.s", "-o", "old"), ("run", "k.s", "zeros:u32:1", "--block", 1, "-o", "0=old")],
)
def test_an_output_that_was_not_replaced_is_named(wavesim_command, command):
    write_kernel("nonsense")
    Path("old").write_text("earlier")
    assert "old was not written" in wavesim_command(*command)[2]
    assert Path("old").read_text() == "earlier"

"""C++ names."""

import pytest

import wavesim
from wavesim.toolchain.loader.names import Names, plain_name


@pytest.mark.parametrize(
    ("symbol", "plain"),
    [
        ("saxpy", "saxpy"),
        ("_Z5saxpyPfS_f", "saxpy"),
        ("_ZL5saxpy3Foo", "saxpy"),
        ("_Z6reduceIfLi256EEvPT_", "reduce"),
        ("_ZN2ns5inner4fillE3Foo", "ns::inner::fill"),
        ("_ZN2nsL4fillEPi", "ns::fill"),
        ("_ZN12_GLOBAL__N_14fillEPi", "fill"),
        ("_ZN2ns4fillB2v2IiEEvPT_", "ns::fill"),
        ("_ZZ4mainE5local", "_ZZ4mainE5local"),
    ],
)
def test_a_plain_name_drops_parameters_and_template_arguments(symbol, plain):
    assert plain_name(symbol) == plain


NAMES = Names("kernel", [("_ZN1a4fillEPi", 1), ("_ZN1b4fillEPi", 2), ("_ZN1b4copyEPi", 3)])


def test_any_unambiguous_name_finds_a_kernel():
    assert [NAMES[name] for name in ("a::fill", "_ZN1b4fillEPi", "copy")] == [1, 2, 3]
    assert "copy" in NAMES
    assert NAMES.get("opy") is NAMES.get(3) is None


def test_an_ambiguous_name_lists_the_symbols():
    with pytest.raises(wavesim.WavesimError, match="_ZN1a4fillEPi, _ZN1b4fillEPi"):
        NAMES["fill"]


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(KeyError, match="did you mean 'b::copy'"):
        NAMES["b::cpy"]

import numpy as np
import pytest

import wavesim
from tests.notebook.hostile import hostile_kernel
from tests.observers.tracing.kernels import COUNT
from wavesim.errors import UsageError
from wavesim.notebook import plot_exec, plot_layout, plot_mix


def test_the_exec_plot_has_a_column_for_each_step():
    run = wavesim.Wave(wave_size=64).run("s_lshl_b64 exec, 1, 40 \n s_nop 0", trace=True)
    picture = plot_exec(run).axes[0].images[0].get_array()
    assert picture[:, 0].all() and np.flatnonzero(picture[:, 1]).tolist() == [40]


def test_the_mix_has_a_bar_for_each_mnemonic():
    axes = plot_mix(wavesim.Wave().run(COUNT, trace=True)).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    bars = {names[round(bar.get_center()[1])]: bar.get_width() for bar in axes.patches}
    assert (bars["s_add_u32"], bars["s_endpgm"], sum(bars.values())) == (3, 1, 14)


def test_a_layout_gives_each_elements_lane_and_register():
    (axes,) = plot_layout("v_wmma_f32_16x16x16_f16", operands=["D"]).axes
    lanes = {text.get_position(): text.get_text() for text in axes.texts}
    assert lanes[5, 3] == "21" and axes.images[0].get_array()[3, 5] == 1  # column 5 of row 3


def test_names_are_not_typeset_and_an_empty_trace_draws():
    assert r"\$x\$" in plot_exec(hostile_kernel().launch(1, 32, trace=True)).axes[0].get_title()
    with pytest.raises(wavesim.Trap) as caught:
        wavesim.Wave().run("s_trap 2", trace=True)
    for plot in (plot_exec, plot_mix):
        assert plot(caught.value.traces)._repr_png_().startswith(b"\x89PNG")


def test_a_wrong_request_is_refused():
    with pytest.raises(UsageError, match="not a matrix instruction"):
        plot_layout("v_add_f32")
    with pytest.raises(UsageError, match="operands must be"):
        plot_layout("v_mfma_f32_4x4x4_16b_f16", arch="gfx942", operands=["index"])
    with pytest.raises(UsageError, match="takes a trace"):
        plot_mix(wavesim.Wave())

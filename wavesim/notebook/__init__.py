"""Views, a player and plots for Jupyter. Each imports what it needs only when it is called."""

from wavesim.notebook.player import play, save_html
from wavesim.notebook.plots import plot_exec, plot_layout, plot_mix
from wavesim.notebook.views import show

__all__ = ["play", "plot_exec", "plot_layout", "plot_mix", "save_html", "show"]

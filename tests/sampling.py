"""Keeps the default run short where each case costs a compiler's run."""

from itertools import product

import pytest


def every(step, *axes):
    """All combinations, of which the default run takes every `step`th and `-m slow` the rest."""
    return [
        pytest.param(*case, marks=pytest.mark.slow if number % step else ())
        for number, case in enumerate(product(*axes))
    ]

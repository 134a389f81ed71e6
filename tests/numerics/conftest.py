import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _silence_numpy():
    """The numerics leave this to their caller."""
    with np.errstate(all="ignore"):
        yield

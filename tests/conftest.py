import signal
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference posteriors beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the real data and reference posteriors (../shared) are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)

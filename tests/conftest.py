import signal

import pytest
from hypothesis import settings

import polyrl

# A shell starts a background job with SIGINT ignored, and the subprocesses of the tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    "Compile the kernels once, so that no command under test prints the compilation notice."
    polyrl.solve("x + 1")

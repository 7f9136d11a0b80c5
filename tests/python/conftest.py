import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def isobit_command():
    """The `isobit` program under test."""
    if not os.environ.get("ISOBIT_COMMAND"):
        pytest.fail("set ISOBIT_COMMAND to the built program, or run scripts/test", pytrace=False)
    return Path(os.environ["ISOBIT_COMMAND"]).absolute()


@pytest.fixture(scope="session")
def models():
    """The folder of real models, which are not part of the repository."""
    if not os.environ.get("ISOBIT_MODELS"):
        pytest.skip("ISOBIT_MODELS is not set")
    return Path(os.environ["ISOBIT_MODELS"]).absolute()

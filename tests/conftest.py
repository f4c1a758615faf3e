from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shared():
    """The folder of public graphs and published values beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "graphs").is_dir():
        pytest.skip("the public test files are not beside this checkout")
    return folder

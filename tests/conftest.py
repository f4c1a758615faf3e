import gc
import os
from pathlib import Path

import pytest
import quick_compiling
from hypothesis import settings

# Workers and subprocesses share what they compile.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).resolve().parents[1] / ".pytest_cache" / "jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
# Each core has a worker already, and idle threads of the linear algebra would spin on it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Traced programs stay alive in their millions of objects, which every full collection would visit.
gc.set_threshold(50_000, 10, 50)
quick_compiling.turn_on()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def compiler_settings(request):
    with quick_compiling.settings_for(request.node.nodeid):
        yield


@pytest.fixture
def shared():
    """The folder of public graphs and published values beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "graphs").is_dir():
        pytest.skip("the public test files are not beside this checkout")
    return folder

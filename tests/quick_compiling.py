"""Most tests spend their time compiling, so they use XLA's older code generator, which takes about half as long.

Its packed kernels run at the usual speed, but those that work chain by chain are up to five times slower. So tests that
run those for long keep the settings that users have, as does a law test of each model on large graphs.
QUICK_COMPILING=0 gives those settings to all tests.
"""

import os
import re
from contextlib import contextmanager
from importlib.metadata import version
from unittest.mock import patch

# XLA's flag: (our value, its default).
FLAGS = {
    "xla_cpu_use_fusion_emitters": (False, True),
    "xla_backend_optimization_level": (1, 3),
    "xla_llvm_disable_expensive_passes": (True, False),
    "xla_cpu_parallel_codegen_split_count": (1, 32),
}
QUICK_FLAGS = " ".join(f"--{name}={str(ours).lower()}" for name, (ours, _) in FLAGS.items())
# XLA aborts on a flag that it does not know, and later versions may drop the older generator.
ENABLED = version("jaxlib").startswith("0.10.") and os.environ.get("QUICK_COMPILING") != "0"

# Patterns in the ids of the tests that keep the users' settings.
LONG_RUNS = [
    r"test_laws\.py.*(ising|random\]|metropolis\]|large_graphs)",
    r"test_perfect_samples\[.*(ising|random\])",
    r"test_hubs_with_more_leaves.*random\]",
    r"test_the_checks_see_both_hidden_phases",
]
_users_kernels = {}


def turn_on():
    """Before JAX starts, which reads its flags only once. Subprocesses inherit them."""
    given = os.environ.get("XLA_FLAGS", "")
    if ENABLED and QUICK_FLAGS not in given:
        os.environ["XLA_FLAGS"] = f"{given} {QUICK_FLAGS}".strip()


@contextmanager
def settings_for(test_id):
    """The two kinds of test keep their kernels apart, so that none depends on which tests ran before it."""
    if not (ENABLED and re.search("|".join(LONG_RUNS), test_id)):
        yield
        return
    from jaxsample.runtime import devices

    ours, defaults = devices.compiler_options, {name: default for name, (_, default) in FLAGS.items()}
    with patch.multiple(devices, _KERNELS=_users_kernels, compiler_options=lambda *given: defaults | ours(*given)):
        yield

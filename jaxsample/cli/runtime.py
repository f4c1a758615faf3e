"""JAX as the command line sets it up. The library itself never changes JAX's configuration."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxsample.cli.output import tell
from jaxsample.errors import BadInput

_INTERRUPTED = 130  # the exit status


def start_jax(distributed: bool = False) -> str:
    """Turn on the compilation cache, and say which devices will work. Returns them in words."""
    # NumPy's threads would spin after each matrix product, on the cores that our own threads need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    import jax

    from jaxsample.runtime import describe_devices

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxsample" / "jax"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if distributed:
        _join_other_tasks()
    devices = describe_devices()
    tell(f"device: {devices}")
    if jax.default_backend() == "cpu" and os.environ.get("JAX_PLATFORMS") != "cpu" and _has_nvidia_card():
        tell('This machine has an NVIDIA card, but JAX runs on the CPU. To use the card: pip install "jax[cuda13]"')
    return devices


def _join_other_tasks() -> None:
    import jax

    # That service would take SIGTERM for itself, and the run would go on until it was killed, with no checkpoint.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize()
    except ValueError as error:
        raise BadInput(
            f"--distributed found no launcher that JAX knows ({str(error).rstrip('.')}): start the command with "
            "Slurm's srun or Open MPI's mpirun, or leave --distributed out. One process uses all local devices."
        ) from None


@contextmanager
def stopping_together() -> Iterator[None]:
    """On Ctrl-C or SIGTERM, a task of a distributed run exits once all tasks have written their checkpoints."""
    import jax

    try:
        yield
    except KeyboardInterrupt:
        if jax.process_count() == 1:
            raise
        jax.distributed.shutdown()
        sys.stderr.flush()
        os._exit(_INTERRUPTED)  # a usual exit would abort, if a thread still waits for another task's states


def _has_nvidia_card() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and subprocess.run([tool, "-L"], capture_output=True, check=False).returncode == 0

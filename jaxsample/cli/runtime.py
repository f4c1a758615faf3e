"""JAX as the command line sets it up. The library itself never changes JAX's configuration."""

import os
import shutil
import subprocess
from pathlib import Path

from jaxsample.cli.output import tell


def start_jax(distributed: bool = False) -> str:
    """Turn on the compilation cache, and say which devices will work. Returns them in words."""
    import jax

    from jaxsample.sampling.devices import describe_devices

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxsample" / "jax"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if distributed:
        jax.distributed.initialize()
    devices = describe_devices()
    tell(f"device: {devices}")
    if jax.default_backend() == "cpu" and os.environ.get("JAX_PLATFORMS") != "cpu" and _has_nvidia_card():
        tell('This machine has an NVIDIA card, but JAX runs on the CPU. To use the card: pip install "jax[cuda13]"')
    return devices


def _has_nvidia_card() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and subprocess.run([tool, "-L"], capture_output=True, check=False).returncode == 0

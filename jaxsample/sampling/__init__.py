"""The one driver: run length, guarantee, devices, chunks, progress and checkpoints."""

from jaxsample.sampling.kernel import Kernel, kernel
from jaxsample.sampling.sample import sample

__all__ = ["Kernel", "kernel", "sample"]

"""The one driver: run length, guarantee, devices, chunks, progress and checkpoints."""

from jaxsample.sampling.api import sample
from jaxsample.sampling.pure import Kernel, kernel

__all__ = ["Kernel", "kernel", "sample"]

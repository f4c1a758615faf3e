"""Results in files: netCDF in ArviZ's layout, .npz, CSV and folders of packed samples. See docs/results.md."""

from jaxsample.results.storage.destination import Destination, save
from jaxsample.results.storage.labels import UnsavedLabel
from jaxsample.results.storage.loading import load

__all__ = ["Destination", "UnsavedLabel", "load", "save"]

"""From one TOML file to a table, figures and a page. See docs/experiments.md."""

from jaxsample.experiments.cluster import submit
from jaxsample.experiments.config import Config, read_config
from jaxsample.experiments.page import report
from jaxsample.experiments.runner import run
from jaxsample.experiments.table import Experiment, load

__all__ = ["Config", "Experiment", "load", "read_config", "report", "run", "submit"]

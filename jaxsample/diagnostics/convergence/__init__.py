"""R-hat, effective sample size and autocorrelation times, for packed traces and for plain arrays."""

from jaxsample.diagnostics.convergence.nested import nested_rhat
from jaxsample.diagnostics.convergence.summary import ChainSummary, autocorrelation_time, chain_summary, ess, rhat

__all__ = ["ChainSummary", "autocorrelation_time", "chain_summary", "ess", "nested_rhat", "rhat"]

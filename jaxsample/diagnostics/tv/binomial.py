"""Clopper and Pearson's one-sided bounds on a probability. Each is wrong with probability at most `risk`."""

from functools import lru_cache


@lru_cache(maxsize=1 << 17)  # the models of a batch ask for the same bounds again and again
def at_least(hits: int, trials: int, risk: float) -> float:
    from scipy.special import betaincinv

    return float(betaincinv(hits, trials - hits + 1, risk)) if hits else 0.0


def at_most(hits: int, trials: int, risk: float) -> float:
    return 1 - at_least(trials - hits, trials, risk)

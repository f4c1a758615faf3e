"""Coupling from the past on the clique heat-bath, where the intervals of single sites stall or are much slower."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from jaxsample.dynamics import Cliques, Sweep
from jaxsample.models import Matchings, Model
from jaxsample.sampling.routes.base import Finding, Sampled, Sampling
from jaxsample.sampling.routes.intervals import ByCoupling

_LARGE, _CROWDED = 2000, 1.5


def has_crowded_edges(model: Model) -> bool:
    """Whether it is a large model of matchings whose edges, one by one, would close their intervals slowly or never.

    That is so where an edge has on average more than `_CROWDED` neighbours that would be on if they were alone.
    """
    if not isinstance(model, Matchings) or model.n_sites < _LARGE:
        return False
    fugacities = model.site_values() * model.movable
    alone = fugacities / (1 + fugacities)
    around = model.crowding(alone) - 2 * alone
    return bool(around @ alone > _CROWDED * alone.sum())


@dataclass(frozen=True)
class ByCliques(ByCoupling):
    """With `at_once`, it spares the default call a pilot of plain sweeps that would be in vain."""

    at_once: bool = False

    name = "cliques"

    def applies(self, sampling: Sampling, position: int, finding: Finding) -> bool:
        engine, model = sampling.engine, sampling.engine.models[position]
        if finding.settled or finding.others or not engine.dynamics.has_intervals or engine.dynamics == Cliques():
            return False
        if self.at_once:
            is_default = (engine.dynamics, engine.threshold) == (Sweep(), "auto")
            return finding.route is None and is_default and has_crowded_edges(model)
        is_open = finding.route is None or (finding.route == ByCoupling.name and finding.slow)
        return is_open and Cliques().suits(model)

    def attempt(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Finding]:
        engine, given = sampling.engine_of(Cliques(), findings), sampling.request.max_sweeps
        sweeps = {p: given or self.patience.limit(Cliques().slowdown * engine.models[p].sweep_cost) for p in findings}
        found = {}
        for position, tried in self.piloted(sampling, engine, sweeps, self.name).items():
            before = findings[position]
            if tried.route and (before.route is None or tried.cost < before.cost):
                found[position] = replace(tried, slow=False)
            elif not tried.route:
                reason = f"with cliques, {tried.reason}"
                fewest = min(tried.open_sites, before.open_sites or tried.open_sites)
                before = replace(before, reason=before.reason or "no intervals closed")
                found[position] = replace(before, others=reason, others_cut_short=tried.cut_short, open_sites=fewest)
        return found

    def sample(self, sampling: Sampling, findings: Mapping[int, Finding]) -> dict[int, Sampled]:
        engine = sampling.engine_of(Cliques(), findings)
        return self.coupled(sampling, engine, findings, "coupling from the past on the clique heat-bath")

"""Each route by itself, and the seeded samples of every route and dynamics."""

import hashlib

import pytest
from laws import LIMIT, stationary_misfit, zoo

import jaxsample as js
from jaxsample.dynamics import Tempering
from jaxsample.sampling import driver
from jaxsample.sampling.routes import ROUTES

ZOO = zoo()
PINS = [
    ("fixed", "hardcore", {"sweeps": 5, "degree_threshold": 3}, "504c7de1e274"),
    ("fixed", "ising-signed", {"dynamics": "metropolis", "steps": 40}, "756180176857"),
    ("fixed", "ising-signed", {"dynamics": Tempering(keep_fields=True), "sweeps": 6}, "e13ae480cdd4"),
    ("coupling", "hardcore", {"degree_threshold": 3}, "a118dab031c0"),
    ("coupling", "hardcore", {"dynamics": "random", "epsilon": 0.2}, "06772340a514"),
    ("elimination", "matchings", {}, "0fcf60ac4c20"),
    ("diagnosis", "hardcore", {"degree_threshold": 3}, "0f064da0fd24"),
    ("diagnosis", "ising-signed", {"dynamics": Tempering(keep_fields=True)}, "4c9d29ed3c1d"),
    ("diagnosis", "ising-signed", {"dynamics": "tempering"}, "d358b45aa2cb"),
]


@pytest.mark.parametrize("name", ["coupling", "elimination", "diagnosis"])
def test_a_route_alone_samples_right(name, monkeypatch):
    monkeypatch.setattr(driver, "ROUTES", [route for route in ROUTES if route.name == name])
    samples = js.sample(ZOO["hardcore"], 1 << 16, accept_diagnosed=True)
    assert (samples.guarantee.route, stationary_misfit(samples) < LIMIT) == (name, True)


@pytest.mark.parametrize(("route", "name", "options", "expected"), PINS)
def test_a_seed_keeps_its_samples(route, name, options, expected, monkeypatch):
    """If a change must alter these, say so in the changelog, and migrate the checkpoints that it breaks."""
    monkeypatch.setattr(driver, "ROUTES", [each for each in ROUTES if each.name == route])
    samples = js.sample(ZOO[name], 70, seed=5, accept_diagnosed=True, on_failure="keep", **options)
    assert hashlib.sha256(samples.words.tobytes()).hexdigest()[:12] == expected

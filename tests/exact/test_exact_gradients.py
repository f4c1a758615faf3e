import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsample as js

GRAPH = js.gnp(9, 3, seed=2)
RNG = np.random.default_rng(0)
MODELS = [
    js.HardCore(GRAPH, 0.9),
    js.HardCore(GRAPH, RNG.uniform(0.5, 2, GRAPH.n)).pin({0: 1}),
    js.HardCore(GRAPH, 0.0),
    js.Matchings(GRAPH, RNG.choice([0, 0.5, 2], GRAPH.m)),
    js.Ising(GRAPH, coupling=RNG.normal(size=GRAPH.m), field=RNG.normal(size=GRAPH.n)).pin({1: 0}),
    js.Ising(GRAPH, edge_weight=0.7, field=0.2),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_gradients_match_finite_differences(model, transform):
    value, gradient = transform(jax.value_and_grad(js.exact.log_z))(model)
    start = js.exact.log_z(model)
    assert type(start) is float
    assert value == pytest.approx(start, rel=1e-6)
    for name, given in model.params.items():
        steps = 1e-7 * np.eye(given.size).reshape(-1, *given.shape)
        slopes = [(js.exact.log_z(model.with_params(**{name: given + step})) - start) / 1e-7 for step in steps]
        np.testing.assert_allclose(np.ravel(gradient.params[name]), slopes, atol=2e-5)
    assert not jax.config.jax_enable_x64


def test_a_model_built_inside_the_transformations():
    def log_z(fugacity):
        return js.exact.log_z(js.HardCore(js.grid(1, 2), fugacity))

    with jax.checking_leaks():
        fugacities = jnp.array([0, 0.9, 5])
        np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(log_z)))(fugacities), 2 / (1 + 2 * fugacities), rtol=1e-6)
    assert jax.jit(log_z)(2) == pytest.approx(np.log(5))
    assert np.isnan(jax.jit(log_z)(-1.0)) and np.isnan(jax.grad(log_z)(-1.0))


def test_some_parameters_traced_and_others_not():
    slope = jax.grad(lambda field: js.exact.log_z(js.Ising(GRAPH, coupling=0.3, field=field)))(jnp.full(GRAPH.n, 0.5))
    np.testing.assert_allclose(slope, 2 * js.exact.marginals(js.Ising(GRAPH, coupling=0.3, field=0.5)) - 1, rtol=1e-6)


def test_a_model_that_holds_jax_arrays_is_solved_in_float64():
    model = js.Ising(GRAPH, edge_weight=0.75, field=0.5)
    assert js.exact.log_z(jax.tree.map(jnp.asarray, model)) == js.exact.log_z(model)


def test_the_other_calls_refuse_tracers():
    with pytest.raises(js.BadInput, match="only log_z"):
        jax.jit(js.exact.marginals)(MODELS[0])

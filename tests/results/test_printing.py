from xml.etree import ElementTree

import numpy as np
import pytest
from stored_examples import everything, result

import jaxsample as js
from jaxsample.results.display import mean_with_error

MARKUP = "<script>&"


def shown(thing):
    page = ElementTree.fromstring(thing._repr_html_())
    assert page.find(".//script") is None
    return " ".join(page.itertext())


def test_text_stays_text_in_a_notebook():
    guarantee = js.Guarantee("certified", MARKUP, 0.01)
    trace = js.Trace(chains=2, draws=1, thin=1, observables={MARKUP: np.ones((2, 1))}, ones=np.ones((1, 1)))
    estimate = js.Estimate(value=1, low=0.5, high=2, quantity=MARKUP, method=MARKUP)
    for thing in (guarantee, trace, estimate, result(js.HardCore(js.grid(2)), guarantee=guarantee)):
        assert MARKUP in shown(thing)


def test_every_result_prints_its_model_and_guarantee():
    for each in [*everything(), result(js.HardCore(js.grid(2)), chains=1)]:
        for text in (str(each), shown(each), repr(each)):
            assert repr(each.model) in text
            assert str(each.guarantee) in text


def test_a_long_batch_prints_briefly():
    batch = js.Batch([everything()[2]] * 2000)
    assert len(str(batch).splitlines()) == 13
    assert "1,990 more" in shown(batch)
    assert str(js.Batch()) == "Batch(0 models)"


@pytest.mark.parametrize(
    ("values", "text"), [([1, 3], "2.0 ± 1.0"), ([1000.0, 1000.25], "1,000.12 ± 0.12"), ([5], "5"), ([0, 0], "0")]
)
def test_a_mean_has_the_digits_that_its_error_allows(values, text):
    assert mean_with_error(np.array(values)) == text

"""Messages that are made of parts, and how each interface spells them."""

import ast
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import jaxsample as js
from jaxsample.experiments.wording import in_config_terms


@pytest.fixture
def doubtful_table(tmp_path):
    """Its name looks like an argument, and its first line may be a header."""
    path = tmp_path / "header=True.csv"
    path.write_text("Person A,Person B\nann,bob\nbob,cy\n")
    return path


def test_remedies_survive_threads_and_pickling(doubtful_table):
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(js.read_graph, doubtful_table).exception()
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (js.BadInput, str(error))
    assert [(remedy.name, remedy.value) for remedy in copy.remedies] == [("header", True), ("header", False)]
    assert in_config_terms(copy).startswith(f"{doubtful_table}, line 1")
    assert in_config_terms(copy).endswith("give header = true. If it is an edge, give header = false.")


def test_a_wrong_value_is_no_remedy_and_need_not_be_picklable():
    with pytest.raises(js.BadInput, match=r"^rows=<function .* is not valid") as raised:
        js.grid(lambda: 3)
    assert pickle.loads(pickle.dumps(raised.value)).remedies == ()


def test_a_pickled_refusal_keeps_its_results():
    copy = pickle.loads(pickle.dumps(js.NotMixed("No guarantee.", ["first", "second"], [1])))
    assert (str(copy), copy.results, copy.failed) == ("No guarantee.", ["first", "second"], [1])


PYTHON_SPELLING = re.compile(
    r"""\bjs\. | \bGraph[.(]\w | \w\(\) | \b(True|False|None)\b | \bMODEL\b  # calls, constants and models
    | (?<!['\w])[a-z]+_[a-z_]+\b | (?<![\w-])([a-z]{2,}|X)= | \bPARTS\b  # names, arguments and lost parts""",
    re.VERBOSE,
)
# No command or config reaches these files' messages, or else they hold no messages.
FILES_FOR_PYTHON = {
    *(
        "cli/",
        "errors.py",
        "dimod.py",
        "lazy.py",
        "theory/",
        "graphs/convert.py",
        "graphs/graph.py",
        "models/checks.py",
    ),
    *("diagnostics/brackets.py", "diagnostics/convergence/", "diagnostics/operators/block.py", "sampling/pure.py"),
    *("exact/histograms.py", "exact/expectations.py", "results/storage/first_guarantees.py"),
    *("results/display.py", "results/samples.py", "results/trace.py", "fitting/steps.py"),
    *("experiments/page.py", "experiments/grids.py", "experiments/keys.py"),  # HTML, and the keys of a config
}
# Nor these, which are about Python's own objects and arguments.
MESSAGES_FOR_PYTHON = re.compile(
    r"""^(data|devices|log_z|offset|order|parameters|path|start|thresholds|times)=X\ (is\ no|leaves)
    | True\ or\ False | ^Expected | ^Got | log_z=\ serves | read_graphs | traced | hold\ no\ code
    | UnsavedLabel | xarray | fmt= | does\ not\ define | needs\ none | ^method='edges'$ | of\ a\ new\ kind
    | ^The\ order\ is | ^A\ batch\ is | ^words\ of\ shape | block_size | has\ no\ order""",
    re.VERBOSE,
)


def filled_in(node):
    """What stands for a value in an f-string. A model or a part would have kept only its Python spelling."""
    code = ast.unparse(node.value)
    if re.search(r"(^|\.)mention$|\.message$|^(ACCEPT|TEMPER|advice|Argument|Remedy|Phrase|Message)\b", code):
        return "PARTS"
    return "MODEL" if re.search(r"(^|\.)model$", code) else "X"


def sentences_in(file):
    """The plain text in a file's code, without docstrings, reprs, and the Python half of each Phrase."""
    nodes, skipped = list(ast.walk(ast.parse(file.read_text(encoding="utf-8")))), set()
    for node in nodes:
        if isinstance(node, ast.Expr):
            skipped.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            skipped.update(node.values)
        elif isinstance(node, ast.FunctionDef) and node.name == "__repr__":
            skipped.update(ast.walk(node))
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Phrase":
            skipped.add(node.args[0])
    for node in nodes:
        if isinstance(node, ast.JoinedStr | ast.Constant) and node not in skipped:
            pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
            text = "".join(str(each.value) if isinstance(each, ast.Constant) else filled_in(each) for each in pieces)
            if re.search(r"\w \w|^\w+=", text):
                yield text


def test_no_plain_text_that_a_command_can_show_is_spelt_for_python():
    package, sentences = Path(js.__file__).parent, []
    for file in package.rglob("*.py"):
        if not file.relative_to(package).as_posix().startswith(tuple(FILES_FOR_PYTHON)):
            sentences += sentences_in(file)
    assert len(sentences) > 400
    wrong = [text for text in sentences if PYTHON_SPELLING.search(text) and not MESSAGES_FOR_PYTHON.search(text)]
    assert not wrong, "Make the Python in these an Argument, a Remedy or a Phrase:\n" + "\n".join(wrong)

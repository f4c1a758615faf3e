"""The library's remedies, which name Python arguments, in the command line's terms."""

import re

_PHRASES = {
    "pass overwrite=True (--overwrite)": "pass --overwrite",
    "header=True": "--header",
    "header=False": "--no-header",
    "strict=False": "--no-strict",
    "read it with read_model": "give --format uai",
    "load that, and use Graph.from_adjacency": "save that as Matrix Market (scipy.io.mmwrite) or as an edge list",
    "edge_weight=b ": "--edge-weight b ",
    "coupling=J ": "--coupling J ",
}
_ARGUMENT = re.compile(
    r"(?<![\w/:,(.'-])(format|dynamics|method|on_failure|degree_threshold|epsilon|error|tolerance|sweeps|steps|chains"
    r"|draws|thin|record|marginals|correlations|data|out|checkpoint_every|max_\w+)="
    r"(?:'([^' ]*)'|([\w+-]+(?:[.,][\w+-]+)*))?"
)
_BARE_NAME = re.compile(r"(?<= )max_(sweeps|updates|steps|entries)\b")


def with_options(message: str) -> str:
    """The message, with options for arguments.

    >>> with_options("Try dynamics='tempering' or a larger max_sweeps, or give sweeps=.")
    'Try --dynamics tempering or a larger --max-sweeps, or give --sweeps.'
    """
    for phrase, option in _PHRASES.items():
        message = message.replace(phrase, option)
    message = _ARGUMENT.sub(lambda it: f"--{it[1].replace('_', '-')} {it[2] or it[3] or ''}".rstrip(), message)
    return _BARE_NAME.sub(r"--max-\1", message)

"""The command line. Its modules import JAX only inside commands, so that `--help` is instant."""

import signal
import sys
from typing import Annotated

import typer

from jaxsample import __version__
from jaxsample.cli import count, diagnose, exact, fit, inspect, report, run, sample, tv
from jaxsample.cli.wording import with_options
from jaxsample.errors import JaxSampleError, NotMixed, TooLarge

BAD_INPUT, OUT_OF_REACH = 2, 3

app = typer.Typer(
    help="Sample independent sets, Ising spins and matchings on sparse graphs.",
    epilog="Exit status: 0 done, 2 bad input, 3 not mixed or too large.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    sample.sample,
    exact.exact,
    tv.tv,
    diagnose.diagnose,
    count.count,
    fit.fit,
    inspect.inspect,
    run.run,
    report.report,
):
    app.command(no_args_is_help=True)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jaxsample {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    # A scheduler's SIGTERM then ends a run as Ctrl-C does, with its checkpoint written.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="jaxsample")
    except (JaxSampleError, OSError) as error:
        # The keys of a config are spelt like the Python arguments.
        in_config = sys.argv[1:2] == ["run"]
        print(f"error: {error if in_config else with_options(str(error))}", file=sys.stderr)
        sys.exit(OUT_OF_REACH if isinstance(error, NotMixed | TooLarge) else BAD_INPUT)

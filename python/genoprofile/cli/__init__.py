"""The `genoprofile` command. Each subcommand imports the library only once it runs."""

import gc
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from genoprofile import __version__
from genoprofile.cli import log
from genoprofile.cli.console import transcribed
from genoprofile.errors import GenoprofileError
from genoprofile.runtime.blas import load_serial_blas
from genoprofile.runtime.files import claimed
from genoprofile.runtime.progress import narrated

COMMANDS = [
    "demo", "profile", "fit", "validate", "evaluate", "predict", "export", "qc", "pca", "kinship",
    "associate", "mixed-model", "haplotypes", "clump", "interactions", "simulate", "convert",
]  # fmt: skip
# Their --out is a folder, which they claim from within.
FOLDER_COMMANDS = ("demo", "profile", "validate", "evaluate")
QUIET, STANDARD_OUTPUT = "--quiet", Path("-")
EVERY_COMMAND = (
    "Every command takes --quiet, which prints only warnings and errors, and leaves a log beside "
    "--out. Where --out is one table, `--out -` sends it to standard output."
)


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        _run(words)
    except GenoprofileError as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: There is not enough memory for this job. {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _run(words: list[str]) -> None:
    from cyclopts import App, Parameter

    app = App(
        name="genoprofile",
        help="Find the variants that together predict a trait, and score new people.",
        help_epilogue=EVERY_COMMAND,
        version=__version__,
        default_parameter=Parameter(negative=()),
    )
    tokens = _with_joined_dashes([word for word in words if word != QUIET])
    names = [name for name in COMMANDS if [name] == tokens[:1]] or COMMANDS
    for place, name in enumerate(names):
        module = name.replace("-", "_")
        command = getattr(import_module(f"genoprofile.cli.{module}"), module)
        app.command(command, name=name, sort_key=place)
    command, bound, _ = app.parse_args(tokens, exit_on_error=True, print_error=True)
    bound.apply_defaults()
    out = bound.arguments.pop("out", None)
    if out is None:
        command(*bound.args, **bound.kwargs)
        return
    is_piped, is_quiet = out == STANDARD_OUTPUT, QUIET in words
    if is_piped and tokens[0] in (
        *FOLDER_COMMANDS,
        "qc",
        "pca",
        "simulate",
        "convert",
        "fit",
        "mixed-model",
    ):
        sys.exit(f"Error: {tokens[0]} does not write one table, so --out cannot be '-'.")
    opening = log.opening(words, bound.arguments.values())
    with (
        nullcontext() if is_piped or tokens[0] in FOLDER_COMMANDS else claimed(out),
        transcribed(is_quiet=is_quiet, is_piped=is_piped) as transcript,
        narrated(words, has_bars=not is_quiet),
    ):
        command(*bound.args, out=out, **bound.kwargs)
        if not is_piped:
            log.write(out, opening + transcript.getvalue())


def _with_joined_dashes(words: list[str]) -> list[str]:
    """The parser would take the dash of `--out -` for an option."""
    joined: list[str] = []
    for word in words:
        if word == "-" and joined[-1:] == ["--out"]:
            joined[-1] = "--out=-"
        else:
            joined.append(word)
    return joined


def run_program() -> None:
    """The entry point of a process that runs one command and ends."""
    load_serial_blas()
    # As an exception, a request to end lets every half-written file be cleared away.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Importing makes many objects and no garbage, so early collections only cost time.
    gc.set_threshold(200_000)
    main()
    gc.freeze()  # spares a last collection of everything at exit

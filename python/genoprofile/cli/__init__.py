"""The `genoprofile` command. Each subcommand imports the library only once it runs."""

import sys
import warnings
from importlib import import_module

from cyclopts import App, Parameter

from genoprofile import __version__
from genoprofile.errors import GenoprofileError

COMMANDS = [
    "demo", "profile", "predict", "qc", "pca", "kinship", "associate", "haplotypes", "clump",
    "interactions", "simulate", "convert",
]  # fmt: skip


def _show_warning(message: Warning | str, *_: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    app = App(
        name="genoprofile",
        help="Find the variants that together predict a disease, and score new people.",
        version=__version__,
        default_parameter=Parameter(negative=()),
    )
    for place, name in enumerate(COMMANDS):
        command = getattr(import_module(f"genoprofile.cli.{name}"), name)
        app.command(command, name=name, sort_key=place)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning  # type: ignore[assignment]
        try:
            app(arguments, result_action="return_value")
        except GenoprofileError as error:
            sys.exit(f"Error: {error}")

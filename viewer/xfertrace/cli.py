import gc
import importlib
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from xfertrace import imports
from xfertrace.errors import DeliberateExit
from xfertrace.exit_status import run_and_exit

# Each command is the function of that name in commands/NAME.py, and has these options for Typer.
_COMMANDS: dict[str, dict[str, Any]] = {
    # What follows the program's name is the program's, even without "--".
    "run": {"context_settings": {"allow_interspersed_args": False}},
    "start": {},
    "stop": {},
    "report": {},
    "top": {},
    "view": {},
    "export": {},
    "query": {},
    "diff": {},
    "doctor": {},
    "lib": {},
    "report-run": {"hidden": True},
    "serve-names": {"hidden": True},
}

_app = typer.Typer(
    help="Find the arrays that cost a CUDA or OpenCL program its transfer time.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        # Imported here, as it would slow the start of every command.
        from importlib import metadata

        print(f"xfertrace {metadata.version('xfertrace')}")
        raise typer.Exit


@_app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Typer takes the options that come before a command from this signature."""


def _add_commands(names: Iterable[str]) -> None:
    added = {command.name for command in _app.registered_commands}
    for name in (name for name in names if name not in added):
        word = name.replace("-", "_")
        function = getattr(importlib.import_module(f"xfertrace.commands.{word}"), word)
        _app.command(name, **_COMMANDS[name])(function)


def __getattr__(name: str) -> typer.Typer:
    """Provides `app`, with every command. It is built on demand, as importing them all is slow."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _add_commands(_COMMANDS)
    return _app


def dispatch() -> None:
    """Runs the command that `sys.argv` names, and lets any error through."""
    imports.decline_unused()
    # Imported modules live until the exit, so collecting garbage among them would only waste time.
    gc.disable()
    # A report's rows are long-lived too. With Python's default threshold, a report with many rows
    # spends a quarter of its time in the collector.
    gc.set_threshold(100_000)
    # Import only the command that was asked for, as the others would slow its start.
    _add_commands([name for name in _COMMANDS if [name] == sys.argv[1:2]] or _COMMANDS)
    gc.freeze()
    gc.enable()
    try:
        _app(prog_name="xfertrace")
    except SystemExit as ending:
        if isinstance(ending.__context__, typer.Exit):
            raise DeliberateExit(ending.code) from None
        raise


def main() -> None:
    """The command line, for a script to call."""
    run_and_exit(dispatch, owns_process=False)

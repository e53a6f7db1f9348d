"""The command line in a process of its own: `python -m xfertrace`, or under the supervisor."""

from xfertrace.exit_status import run_and_exit


def _dispatch() -> None:
    # Imported here, so that a failure to import is reported like any other error.
    from xfertrace import cli

    cli.dispatch()


def main() -> None:
    run_and_exit(_dispatch, owns_process=True)

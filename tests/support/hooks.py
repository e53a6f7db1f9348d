"""The recorder's tables of hooks."""

import re
import sys

from support.tracing import PROGRAMS, ROOT, execute
from xfertrace.installation import recorder_library


def _rows(tables):
    """The arguments of each row whose function the recorder exports."""
    text = "".join(path.read_text() for path in ROOT.glob(tables))
    for arguments in re.findall(r"^(?!UNEXPORTED)[A-Z_]+\((.*)\)$", text, re.MULTILINE):
        yield [argument.strip() for argument in arguments.split(",")]


def hooked_symbols(api=None):
    symbols = set()
    for name, *rest in _rows(f"interpose/{api}/hooks.def" if api else "[ci]*/**/*hooks.def"):
        symbol = name + (rest[0] if len(rest) > 2 else "")
        symbols |= {symbol, symbol + (rest[2] if len(rest) > 4 else "")}
    return symbols


def cuda_variants():
    """Each hook's name, the version that brought it, and its per-thread suffix."""
    variants = set()
    for name, _, since, *twin, _, _ in _rows("interpose/cuda/hooks.def"):
        variants.add((name, int(since), ""))
        if twin:
            variants.add((name, int(twin[1]), twin[0]))
    return variants


def _answers_to_nulls(api, env):
    """Makes the calls in a child process. If the driver crashes on one, that counts as its result,
    and the remaining calls are made in a new process."""
    # The first two would end the context that the other calls need. No loader exports the third.
    left_out = ("cuCtxDestroy", "cuDevicePrimaryCtxRe", "clCreateCommandQueueWithPropertiesKHR")
    names = sorted(name for name in hooked_symbols(api) if not name.startswith(left_out))
    answers = []
    while names:
        done = execute(
            sys.executable, PROGRAMS / "with_nulls.py", api, *names, env=env, status=None
        )
        assert "Traceback" not in done.stderr
        answers += done.stdout.splitlines()
        names = names[names.index(answers[-1].split()[0]) + 1 :]
        answers.append(f"exit {done.returncode}")
    return answers


def assert_nulls_get_the_drivers_answers(directory, api, env):
    traced = env | {"LD_PRELOAD": recorder_library(), "XFERTRACE_OUTPUT": directory}
    assert _answers_to_nulls(api, traced) == _answers_to_nulls(api, env)
    assert list(directory.glob("*.xft"))

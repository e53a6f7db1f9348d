"""What the command line offers beside its commands."""

import os
import re
import sys
from pathlib import Path

from support.tracing import ROOT, execute, xfertrace


def test_the_version_is_the_projects():
    [version] = re.findall(
        r"project\(xfertrace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text()
    )
    assert xfertrace("--version").stdout == f"xfertrace {version}\n"


def test_bash_completes_commands_flags_and_their_values():
    script = """
        eval "$(xfertrace --show-completion)"
        complete_line() {
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _xfertrace_completion xfertrace
            echo "${COMPREPLY[*]}"
        }
        complete_line xfertrace rep
        complete_line xfertrace report --js
        complete_line xfertrace report --by si
    """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    assert execute("bash", "-c", script, env={"PATH": path}).stdout == "report\n--json\nsite\n"


def test_the_app_has_its_commands_without_main():
    script = "from xfertrace.cli import app; app(['lib'])"
    assert execute(sys.executable, "-c", script).stdout == xfertrace("lib").stdout

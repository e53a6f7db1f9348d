"""Keeps the module names of release 0.1.0 importable, for the scripts that use them."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each module of these packages is in the new package, unless it is in _MODULES.
_PACKAGES = {
    "changes": "output.diff",
    "export": "output.export",
    "failures": "analysis.failures",
    "findings": "analysis.findings",
    "report": "output.report",
    "summary": "analysis.summary",
    "timeline": "output.timeline",
}
_MODULES = {
    "changes.doubts": "output.diff.notes",
    "launch": "run_environment",
    "launchers": "rank",
    "naming.known_readings": "naming.candidate_cache",
    "naming.rivals": "naming.alternatives",
    "naming.source.openacc": "naming.source.directives",
    "report.caveats": "analysis.warnings",
    "report.grouping": "analysis.grouping",
    "report.model": "model.report",
    "report.overhead": "analysis.overhead",
    "report.rows": "analysis.rows",
    "report.units": "output.units",
    "report.verdicts": "output.report.findings",
    "summary.verdicts": "analysis.summary.merging",
    "trace.focus": "trace.filter_options",
    "trace.launches": "trace.job_ids",
    "trace.narrowing": "trace.filter",
}


class MovedModules:
    """A finder and loader for `sys.meta_path`. Python asks it only for what it has not found."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        top, _, old = name.partition(".")
        package, _, module = old.partition(".")
        if top != "xfertrace" or not (old in _MODULES or package in _PACKAGES):
            return None
        if old in _PACKAGES:
            return ModuleSpec(name, None, is_package=True)
        new = _MODULES.get(old) or f"{_PACKAGES[package]}.{module}"
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=f"xfertrace.{new}")

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default will do, as the module is replaced at once."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)

import re

from support.tracing import BUILD, PROGRAMS, ROOT, STAND_IN, cuda_includes, execute, record

NAMED_PROGRAMS = PROGRAMS / "names"


def claimed_names(source):
    """What the comments in a program say that its arrays are called, by size."""
    claims = re.findall(r"(?://|!|#) (\d+): (\S+) (\S+)$", source.read_text(), re.MULTILINE)
    return {
        int(size): (host, None if device == "None" else device) for size, host, device in claims
    }


def names_by_size(report):
    """A row that mixes two sizes is two arrays taken for one, and matches no claim."""
    return {
        row["bytes"] / row["copies"]: (row["name"], row["device_name"]) for row in report["arrays"]
    }


def _build_and_record(directory, compiler, sources, env=None, last_flags=""):
    headers = [*cuda_includes(), f"-I{ROOT}/interpose/include", f"-I{NAMED_PROGRAMS}"]
    libraries = (BUILD / "stand_in/libcuda.so", "-lOpenCL")
    flags, program = ("-g", *last_flags.split(), *headers), directory / "program"
    execute(*compiler.split(), *flags, *sources, *libraries, "-o", program, cwd=directory)
    return record(directory, program, env=STAND_IN | (env or {}), cwd=directory)


def trace(directory, name, compiler="g++ -O2", change=lambda content: content, env=None):
    source = directory / "src" / name
    source.parent.mkdir()
    source.write_bytes(change((NAMED_PROGRAMS / name).read_bytes()))
    return _build_and_record(directory, compiler, [source], env)


def trace_text(directory, text, compiler="g++ -O2", last_flags="", env=None, **others):
    """Traces C++ that is given as text, with two lines of includes before it. `others` has the
    texts of further sources."""
    (directory / "src").mkdir(parents=True, exist_ok=True)
    sources = {directory / f"src/{name}.cpp": own for name, own in {"main": text, **others}.items()}
    for source, own in sources.items():
        source.write_text(f"#include <cuda.h>\n#include <vector>\n{own}")
    return _build_and_record(directory, compiler, sources, env, last_flags)

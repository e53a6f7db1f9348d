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


def trace(directory, name, compiler="g++ -O2", change=lambda content: content, env=None):
    source, program = directory / "src" / name, directory / "program"
    source.parent.mkdir()
    source.write_bytes(change((NAMED_PROGRAMS / name).read_bytes()))
    headers = [*cuda_includes(), f"-I{ROOT}/interpose/include", f"-I{NAMED_PROGRAMS}"]
    libraries = (BUILD / "stand_in/libcuda.so", "-lOpenCL")
    execute(*compiler.split(), "-g", *headers, source, *libraries, "-o", program, cwd=directory)
    return record(directory, program, env=STAND_IN | (env or {}), cwd=directory)

"""What the numbers leave out, and why."""

from collections.abc import Iterator, Mapping, Sequence

from xfertrace.naming.arrays import Array
from xfertrace.naming.binary import Module
from xfertrace.naming.places import is_users, is_users_module
from xfertrace.text import copies_counted, counted, printable
from xfertrace.trace.database import Database


def about_files(database: Database) -> Iterator[str]:
    for process in database.processes:
        condition, name = process.condition, printable(process.file.path.name)
        if condition.exit_time is None:
            yield (
                f"{name}: the process is still running, or ended without exit() "
                "(a crash, a signal, _exit or exec)."
            )
        if condition.is_cut:
            yield f"{name} is cut short. What came before the cut is reported."
        if condition.damaged_parts:
            yield f"{name} has {counted(condition.damaged_parts, 'damaged part')}, left out here."
        if condition.lost_calls:
            yield f"{name}: {counted(condition.lost_calls, 'call')} could not be written."


def about_timing(database: Database) -> Iterator[str]:
    spans = database.rows(
        "SELECT DISTINCT api, detail FROM raw.timing_spans WHERE mode = 'HOST' ORDER BY ALL"
    )
    untimed = database.row("""
        SELECT count(*) AS count FROM copies
        WHERE device_ns IS NULL AND bytes > 0 AND cause NOT IN ('CREATE', 'MIGRATE')
    """)["count"]
    if not untimed:
        return
    reasons = [f"{printable(span['detail'])} ({span['api']})" for span in spans]
    yield (
        f"No device times for {copies_counted(untimed)}: "
        f"{'; '.join(reasons) or 'the device had reported none by the end of the trace'}. "
        "Their times include any waiting, and asynchronous ones are estimated from their bytes."
    )
    if database.rows("FROM raw.processes WHERE checks"):
        yield "Without its device time, --check cannot tell whether a copy was still in flight."


def about_losses(database: Database, unmatched: int) -> Iterator[str]:
    if unmatched:
        yield f"The device reported {copies_counted(unmatched)} that no recorded call explains."
    for loss in database.rows(
        "SELECT kind, detail, sum(count) AS count FROM raw.losses GROUP BY ALL ORDER BY ALL"
    ):
        if loss["kind"] == "DEVICE_RECORDS":
            yield f"CUPTI dropped {counted(loss['count'], 'record')}."
        elif loss["kind"] == "UNHOOKED_FUNCTION":
            yield f"The program looked up {printable(loss['detail'])}, which is not recorded."
        elif loss["kind"] == "UNKNOWN_SIZE":
            yield f"{copies_counted(loss['count'])} of an unknown element format count as 0 bytes."


def about_unseen_traffic(database: Database) -> Iterator[str]:
    counts = database.row("""
        SELECT
            (SELECT count(*) FROM timed_requests WHERE moved_nothing) AS idle,
            (SELECT count(*) FROM copies WHERE is_inferred) AS inferred,
            (SELECT count(*) FROM raw.memory WHERE kind = 'MANAGED') AS managed,
            (SELECT count(DISTINCT (process, address)) FROM calls
                WHERE kind = 'EXPOSE' AND result = 0) AS exposed,
            (
                SELECT count(DISTINCT (k.process, k.id))
                FROM (
                    SELECT process, id, unnest([source_memory, target_memory]) AS memory
                    FROM copies WHERE direction = 'DtoD'
                ) k
                JOIN raw.memory m ON m.process = k.process AND m.id = k.memory
                JOIN calls c ON c.process = m.process AND c.id = m.call
                WHERE m.host_address <> 0 OR c.kind = 'PIN'
            ) AS host_backed,
            count(*) FILTER (m.host_address <> 0) AS borrowed,
            count(*) FILTER (k.id IS NOT NULL) AS deferred
        FROM raw.memory m
        LEFT JOIN raw.devices d ON d.process = m.process AND d.id = m.device
        LEFT JOIN (
            SELECT process, id, call FROM copies SEMI JOIN raw.memory USING (process, call)
        ) k ON k.process = m.process AND k.call = m.call
        WHERE d.shares_host_memory IS NOT TRUE
    """)
    commands = "map, unmap or migrate command"
    if counts["inferred"]:
        yield (
            f"For {counted(counts['inferred'], commands)} the time is measured, but the bytes are "
            "inferred from the request: OpenCL does not say what moved."
        )
    if counts["idle"]:
        yield (
            f"Not counted: {counted(counts['idle'], commands)} inferred to have moved nothing, by "
            "the flags, the speed, or a device that shares the host's memory."
        )
    if counts["deferred"]:
        yield (
            f"For {counted(counts['deferred'], 'CL_MEM_COPY_HOST_PTR object')} the time is that of "
            "creation. The driver may put off the upload until first use, which is not measured."
        )
    if counts["borrowed"]:
        yield (
            f"The driver moves {counted(counts['borrowed'], 'CL_MEM_USE_HOST_PTR object')} by "
            "itself when kernels need them, which is not measured."
        )
    if counts["host_backed"]:
        yield (
            f"DtoD includes {copies_counted(counts['host_backed'])} of buffers that were made in"
            " host memory. OpenCL does not say whether they crossed the link."
        )
    if counts["exposed"]:
        yield (
            f"Kernels can reach {counted(counts['exposed'], 'block')} of host memory directly. "
            "That zero-copy traffic is not measured."
        )
    if counts["managed"]:
        yield (
            f"The driver moves {counted(counts['managed'], 'managed allocation')} by page faults "
            "and prefetches, which are not measured."
        )


def about_places(arrays: Sequence[Array], stale: Mapping[Module, str]) -> Iterator[str]:
    yield from sorted({doubt for array in arrays for doubt in array.doubts})
    sites = [array.path[0] for array in arrays if array.path]
    for module, problem in stale.items():
        if is_users_module(module) or any(site.module == module for site in sites):
            yield f"{printable(module.path)} {problem}, so places in it are shown as addresses."
    if strangers := sum(not is_users(site) for site in sites):
        yield (
            f"For {counted(strangers, 'row')} the stack has none of your code, as on a framework's "
            "worker thread, so the library's own function is shown."
        )
    modules = {site.module for site in sites if is_users(site) and not site.file}
    if names := sorted(module.name for module in modules if module and module not in stale):
        yield f"Build {', '.join(names)} with -g to see names, files and lines."

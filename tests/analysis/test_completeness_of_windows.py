"""A process that has not exited, but whose last window has closed."""

from support.constructed import MEGABYTE


def test_it_is_complete_and_needs_no_post_mortem(tmp_path, machine):
    with machine.window():
        machine.copy("rho", MEGABYTE)
    report = machine.report(tmp_path, has_exited=False)
    assert (report["complete"], report["post_mortems"]) == (True, [])


def test_in_a_later_window_only_its_own_events_count_as_live(tmp_path, machine):
    machine.chunk.processes[0].counts_events = True
    with machine.window():
        machine.call("EVENT", 1, returned={"event": 1})
    machine.add("windows", start=machine.time)
    machine.call("EVENT", 1, returned={"event": 2})
    report = machine.report(tmp_path, has_exited=False)
    [post_mortem] = report["post_mortems"]
    assert not report["complete"]
    assert [(live["kind"], live["count"]) for live in post_mortem["live"]] == [("event", 1)]

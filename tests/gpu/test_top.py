"""`xfertrace top` on a PyTorch loop. Run it with -s to see the frames."""

import re
import time

from support.gpu_programs import script
from support.processes import running
from support.tracing import Recording, xfertrace

ROW = re.compile(r"^(\S+) +\S+:\d+ +(HtoD|DtoH) +(\S+%)", re.MULTILINE)


def test_a_training_loop_has_the_reports_names_and_device_times(tmp_path):
    with running(tmp_path, *script("endless_training", "torch")) as program:
        assert program.stdout.readline() == "started\n"
        time.sleep(3)
        frames = xfertrace("top", tmp_path, "--iterations", 6, "--last", 2).stdout
        print(frames)
        program.stdin.close()
        assert program.wait() == 0
    last = frames.rpartition("running")[2]
    rows = ROW.findall(last)
    shown = {(name, direction) for name, direction, _ in rows}
    assert {("batch['image']", "HtoD"), ("batch['label']", "HtoD"), ("loss", "DtoH")} <= shown
    assert not any(share.startswith(("~", "*")) for *_, share in rows)
    assert {"pageable", "pinned"} <= set(last.split())
    report = Recording(tmp_path).report()
    assert shown <= {(row["name"], row["direction"]) for row in report["arrays"]}

"""Several threads copy at once, while the main one is busy and so makes pending calls too."""

import sys
import threading

from framework import Tensor, send


def serve(size):
    for _ in range(500):
        request = {f"x{size}": Tensor(size)}
        send(request)


sys.setswitchinterval(1e-5)
threads = [threading.Thread(target=serve, args=[size]) for size in (8, 12, 16)]
send(warm_up := {"x": Tensor(4)})
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    garbage = [[] for _ in range(100)]

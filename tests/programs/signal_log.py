"""Prints its pid, and then the name of each signal that it gets, until one is SIGPWR."""

import os
import signal
import sys

# These keep their default effect.
logged = signal.valid_signals() - {signal.SIGTSTP, signal.SIGCONT}
signal.pthread_sigmask(signal.SIG_BLOCK, logged)
if "--own-group" in sys.argv:
    os.setpgid(0, 0)
print(os.getpid(), flush=True)
while (number := signal.sigwait(logged)) != signal.SIGPWR:
    print(signal.Signals(number).name, flush=True)
sys.exit(7)

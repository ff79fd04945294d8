"""The peak memory of a command and its embedded models: python tests/benchmarks/memory.py OVERRIDE ...

Each process's own peak is read from /proc, so this needs Linux. Their sum is no less than the peak of the whole.
"""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def family(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout.split()
    return [pid, *map(int, children)]


def peak_gigabytes(pid):
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e9 if found else 0


def main(overrides):
    command = subprocess.Popen([sys.executable, "-m", "identity_eval", *overrides])
    peaks = {}
    while command.poll() is None:
        # A process may end while it is being read.
        with suppress(OSError):
            for pid in family(command.pid):
                peaks[pid] = max(peaks.get(pid, 0), peak_gigabytes(pid))
        time.sleep(0.5)
    parts = " + ".join(f"{peak:.2f}" for peak in peaks.values())
    print(f"Peak memory, by process in order of starting: {parts} = {sum(peaks.values()):.2f} GB")
    return command.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

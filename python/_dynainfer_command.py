"""The wheel's dynainfer command. It is outside the package, so that it starts without importing NumPy."""

import os
import subprocess
import sys

BINARY = os.path.join(
    os.path.dirname(os.path.abspath(__file__)), "dynainfer", "bin", "dynainfer" + ".exe" * (sys.platform == "win32")
)


def main() -> None:
    command = [BINARY, *sys.argv[1:]]
    if sys.platform != "win32":
        os.execv(command[0], command)
    with subprocess.Popen(command) as child:  # Windows cannot replace a process
        while True:
            try:
                sys.exit(child.wait())
            except KeyboardInterrupt:  # the child had it too, and may be writing a checkpoint
                continue

"""Seconds from starting a command until its window is on the screen. Needs X11 and xev.

xvfb-run -a -s -noreset python packaging/start_time.py COMMAND...
"""

import statistics
import subprocess
import sys
import time

ROUNDS = 9


def seconds_to_window(command: str) -> float:
    watch = ["stdbuf", "-oL", "xev", "-root", "-event", "substructure"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as events:
        began = time.perf_counter()
        with subprocess.Popen([command]) as application:
            next(line for line in events.stdout if line.startswith("MapNotify"))
            seconds = time.perf_counter() - began
            application.terminate()
        events.terminate()
    return seconds


if __name__ == "__main__":
    commands = sys.argv[1:]
    # In turns, so that a machine whose speed drifts treats them alike.
    rounds = [[seconds_to_window(command) for command in commands] for _ in range(ROUNDS)]
    for command, times in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})  {command}")

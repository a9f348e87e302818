"""The real worker, but the checks named `abort` and `hang` do just that."""

import os
import sys
from threading import Event

from rushlight.lab.sweep import worker

judge = worker.judge


def judge_badly(subject, check, files):
    os.write(1, b"The runtime talks on standard output.\n")
    if check.id == "abort":
        print("Check failed: <dim> == 2", file=sys.stderr, flush=True)
        os.abort()
    if check.id == "hang":
        Event().wait()
    return judge(subject, check, files)


worker.judge = judge_badly
worker.main()

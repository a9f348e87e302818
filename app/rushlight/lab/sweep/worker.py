"""The child process: a Job on standard input, and a line of JSON for the load and each check."""

import faulthandler
import os
import pickle
import sys
from contextlib import ExitStack, suppress
from threading import Event, Thread
from time import perf_counter

import msgspec
import psutil

from rushlight.engine.devices.choice import chosen_device, exact_device
from rushlight.errors import RushlightError
from rushlight.lab.sweep.child import Answer, Job
from rushlight.lab.sweep.judging import judge
from rushlight.lab.sweep.results import Cell
from rushlight.lab.sweep.subject import Subject
from rushlight.service.service import Service


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    Thread(target=_end_with, args=(psutil.Process(job.parent),), daemon=True).start()
    # Whatever the runtime prints goes to the log, not among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(answer: Answer) -> None:
        answers.write(msgspec.json.encode(answer) + b"\n")
        answers.flush()
        # A hang that holds the GIL keeps `_end_with` from running. This timer needs no GIL.
        faulthandler.dump_traceback_later(2 * job.time_limit, exit=True)

    with ExitStack() as held:
        began = perf_counter()
        try:
            chat = held.enter_context(
                Service(device=exact_device(chosen_device())).use(job.installed, Event())
            )
        except RushlightError as error:
            send(Answer(Cell("error", str(error))))
            return
        subject = Subject(chat, job.installed, job.listing, perf_counter() - began)
        contract = chat.model.contract
        loaded = Cell("pass", f"It loads with the {contract.kind} runner.", seconds=subject.load_s)
        traits = None
        with suppress(RushlightError):  # The checks that need them report it.
            traits = subject.traits
        send(Answer(loaded, contract.end_ids, traits))
        for check in job.checks:
            send(Answer(judge(subject, check, job.attachments)))


def _end_with(parent: psutil.Process) -> None:
    """A sweep that is killed must not leave a hung model behind."""
    parent.wait()
    os._exit(1)


if __name__ == "__main__":
    main()

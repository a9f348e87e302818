"""The stock runtime's recorded runs, sound or with a planted fault.

They are of plainly rounded weights, since no others are the same on every machine.
"""

import json
import lzma
from threading import Event

from rushlight.lab.parity.record import read_record
from rushlight.lab.parity.verdict import judge_record
from tests.support.tiny import RECORDED


def trial_cases():
    return json.loads(lzma.decompress((RECORDED / "parity-trial.json.xz").read_bytes()))


def judge(chat, fields, without=(), **options):
    kept = {name: value for name, value in fields.items() if name not in without}
    return judge_record(chat, read_record(json.dumps(kept)), Event(), **options)

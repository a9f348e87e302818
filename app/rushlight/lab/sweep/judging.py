"""Runs one check on a loaded model."""

from collections.abc import Mapping
from time import perf_counter
from typing import assert_never

from msgspec.structs import replace

from rushlight.errors import RushlightError
from rushlight.lab.sweep import (
    checks,
    cost_checks,
    file_checks,
    program_checks,
    quality_checks,
    reply_checks,
    state_checks,
    template_checks,
    weight_checks,
)
from rushlight.lab.sweep.results import Cell
from rushlight.lab.sweep.subject import Subject
from rushlight.media.attachment import Attachment


def judge(subject: Subject, check: checks.Check, files: Mapping[str, Attachment]) -> Cell:
    """From an empty cache, so that no verdict depends on the checks before it."""
    began = perf_counter()
    subject.exchanges.clear()
    try:
        subject.chat.runner.reset()
        cell = _run(subject, check, files)
    except RushlightError as error:
        cell = Cell("fail", str(error))
    return replace(cell, exchanges=tuple(subject.exchanges), seconds=perf_counter() - began)


def _run(subject: Subject, check: checks.Check, files: Mapping[str, Attachment]) -> Cell:
    match check:
        case checks.ReplyCheck():
            return reply_checks.check_reply(subject, check, files)
        case checks.RecallCheck():
            return reply_checks.check_recall(subject, check)
        case checks.SeedsCheck():
            return reply_checks.check_seeds(subject)
        case checks.MetadataCheck():
            return file_checks.check_metadata(subject)
        case checks.EndIdsCheck():
            return file_checks.check_end_ids(subject)
        case checks.BosCheck():
            return file_checks.check_bos(subject, check)
        case checks.SpecialTokensCheck():
            return template_checks.check_special_tokens(subject)
        case checks.TemplateCheck():
            return template_checks.check_template(subject)
        case checks.PhoneCheck():
            return program_checks.check_phone(subject, check)
        case checks.ContextCheck():
            return program_checks.check_context(subject)
        case checks.WeightsCheck():
            return weight_checks.check_weights(subject)
        case checks.TextCheck():
            return quality_checks.check_text(subject, check)
        case checks.ReferenceCheck():
            return quality_checks.check_reference(subject, check)
        case checks.LogitsCheck():
            return state_checks.check_logits(subject)
        case checks.StopCheck():
            return state_checks.check_stop(subject, check)
        case checks.RewindCheck():
            return state_checks.check_rewind(subject)
        case checks.LoadTimeCheck():
            return cost_checks.check_load_time(subject, check)
        case checks.SpeedCheck():
            return cost_checks.check_speed(subject, check)
        case checks.MemoryCheck():
            return cost_checks.check_memory(subject, check)
        case checks.VariantsCheck() | checks.SiblingsCheck():
            raise AssertionError("`comparing.compare_across` judges several models at once")
    assert_never(check)

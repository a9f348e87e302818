"""Many verdicts as one: a sentence, an exit status, and JUnit XML."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rushlight.lab.parity.folder_run import RecordResult
from rushlight.lab.sweep.visible import visible

Standing = Literal["differs", "error", "undecided", "agrees"]

# The gravest first.
_EXIT_STATUSES: dict[Standing, int] = {"differs": 1, "error": 2, "undecided": 1, "agrees": 0}
_TAGS = {"differs": "failure", "error": "error", "undecided": "skipped"}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def standing_of(result: RecordResult) -> Standing:
    if result.verdict is None:
        return "error"
    if result.verdict.cause == "undecided":
        return "undecided"
    return "agrees" if result.verdict.agrees else "differs"


def cause_of(result: RecordResult) -> str:
    return result.verdict.cause if result.verdict else "error"


def summary_of(result: RecordResult) -> str:
    return result.verdict.summary if result.verdict else result.error


def exit_status(results: Sequence[RecordResult]) -> int:
    found = set(map(standing_of, results))
    return next(status for standing, status in _EXIT_STATUSES.items() if standing in found)


def summarize(results: Sequence[RecordResult]) -> str:
    counts = Counter(map(standing_of, results))
    causes = Counter(cause_of(result) for result in results if standing_of(result) == "differs")
    listed = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
    parts: dict[Standing, str] = {
        "agrees": "agree" + "s" * (counts["agrees"] == 1),
        "differs": "differ" + "s" * (counts["differs"] == 1) + f" ({listed})",
        "undecided": "undecided",
        "error": "without a verdict",
    }
    said = [f"{counts[each]:,} {parts[each]}" for each in reversed(_EXIT_STATUSES) if counts[each]]
    return f"{len(results):,} record{'s' * (len(results) != 1)}: {', '.join(said)}."


def results_as_junit(results: Sequence[RecordResult]) -> bytes:
    """A test suite for each model, and a test case for each record."""
    root = Element("testsuites", name="parity")
    for model in dict.fromkeys(result.model for result in results):
        own = [result for result in results if result.model == model]
        suite = SubElement(root, "testsuite", name=visible(model))
        suite.set("time", f"{sum(result.seconds for result in own):.3f}")
        for result in own:
            _add_case(suite, result)
    for group in (root, *root):
        group.attrib |= {
            name: str(len(group.findall(f".//{tag}"))) for name, tag in _COUNTS.items()
        }
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_case(suite: Element, result: RecordResult) -> None:
    case = SubElement(suite, "testcase", classname=visible(result.model), name=visible(result.name))
    case.set("time", f"{result.seconds:.3f}")
    summary, evidence = summary_of(result), result.verdict.evidence if result.verdict else ()
    text = visible("\n".join([summary, *evidence]))
    if tag := _TAGS.get(standing_of(result)):
        SubElement(case, tag, message=visible(summary), type=cause_of(result)).text = text
    else:
        SubElement(case, "system-out").text = text

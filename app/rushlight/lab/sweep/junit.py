"""A run as JUnit XML: a test suite for each model, and a test case for each check."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rushlight.lab.sweep.results import Cell, Run
from rushlight.lab.sweep.visible import visible

_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}
_COUNTS = {
    "tests": "testcase",
    "failures": "failure",
    "errors": "error",
    "skipped": "skipped",
}
# An error, so that a sweep that was cut short does not read as a pass.
_NOT_RUN = Cell("error", "The sweep was stopped before this check.")


def junit_xml(run: Run) -> bytes:
    root = Element("testsuites", name=visible(run.suite))
    for model in run.models:
        suite = SubElement(root, "testsuite", name=visible(model.name))
        for check in run.checks:
            case = SubElement(suite, "testcase", classname=visible(model.name))
            case.set("name", visible(check.id))
            _describe(case, model.cells.get(check.id, _NOT_RUN))
        suite.set("time", f"{sum(cell.seconds for cell in model.cells.values()):.3f}")
    if run.baseline and run.baseline.gates:
        suite = SubElement(root, "testsuite", name="Regressions")
        for each in run.baseline.regressions:
            case = SubElement(suite, "testcase", classname=visible(each.model))
            case.set("name", visible(f"regression: {each.subject}"))
            _describe(case, Cell("fail", each.message))
    for group in (root, *root):
        for attribute, tag in _COUNTS.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _describe(case: Element, cell: Cell) -> None:
    case.set("time", f"{cell.seconds:.3f}")
    message = visible(cell.message)
    if cell.status in _TAGS:
        SubElement(case, _TAGS[cell.status], message=message).text = message
    transcript = [
        f"--- Prompt\n{exchange.prompt}\n--- Reply ({exchange.finish_reason})\n{exchange.reply}"
        for exchange in cell.exchanges
    ]
    SubElement(case, "system-out").text = visible("\n".join([message, *transcript]))

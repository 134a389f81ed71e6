"""A report as JUnit XML: a test case for each cell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wavesim.matrix.formats.data import FORMAT, VERSION
from wavesim.matrix.results import MatrixResult
from wavesim.support.escapes import printable

_TAGS = {"pass": "system-out", "fail": "failure", "error": "error"}
_TYPES = {"fail": "mismatch", "error": "could not run"}
# Schemas require these, but a report is the same whenever, wherever and however it was run.
_UNRECORDED = {"time": "0", "timestamp": "1970-01-01T00:00:00", "hostname": "localhost"}


def as_junit(report: MatrixResult) -> str:
    statuses, name = [result.status for result in report.results], printable(report.name)
    counts = {"tests": len(statuses), "failures": statuses.count("fail")}
    counts["errors"] = statuses.count("error")
    root = Element("testsuites", {key: str(count) for key, count in counts.items()})
    suite = SubElement(root, "testsuite", root.attrib | _UNRECORDED, name=name, skipped="0")
    suite.attrib |= {"package": "wavesim", "id": "0"}
    properties = SubElement(suite, "properties")
    for key, value in (("format", FORMAT), ("version", str(VERSION))):
        SubElement(properties, "property", name=key, value=value)
    for result, title in zip(report.results, _titles(report), strict=True):
        case = SubElement(suite, "testcase", classname=name, name=title, time="0")
        outcome = SubElement(case, _TAGS[result.status])
        outcome.text = printable(str(result))
        if not result.ok:
            outcome.attrib = {"message": printable(result.summary), "type": _TYPES[result.status]}
    SubElement(suite, "system-out").text = printable(report.summary)
    SubElement(suite, "system-err")
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode")


def _titles(report: MatrixResult) -> Iterator[str]:
    """Cells can share an id. A viewer that shows one case of each name could hide a failure."""
    seen = Counter[str]()
    for title in (printable(result.id) for result in report.results):
        seen[title] += 1
        yield title if seen[title] == 1 else f"{title} ({seen[title]})"

"""A report as JUnit XML: a test case for each cell."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wavesim.markup import printable
from wavesim.matrix.formats.data import FORMAT, VERSION
from wavesim.matrix.report import Report

_TAGS = {"pass": "system-out", "fail": "failure", "error": "error"}


def as_junit(report: Report) -> str:
    statuses, name = [result.status for result in report.results], printable(report.name)
    counts = {"tests": len(statuses), "failures": statuses.count("fail")}
    counts["errors"] = statuses.count("error")
    root = Element("testsuites", {key: str(count) for key, count in counts.items()})
    suite = SubElement(root, "testsuite", root.attrib, name=name)
    properties = SubElement(suite, "properties")
    for key, value in (("format", FORMAT), ("version", str(VERSION))):
        SubElement(properties, "property", name=key, value=value)
    for result in report.results:
        case = SubElement(suite, "testcase", classname=name, name=printable(result.id))
        message = {} if result.ok else {"message": printable(result.summary)}
        SubElement(case, _TAGS[result.status], message).text = printable(str(result))
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode")

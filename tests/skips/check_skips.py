#!/usr/bin/env python3
"""Fails if a test was skipped for a reason that allowed.txt does not list.

Usage: check_skips.py LOG..., where a log is ctest's JUnit file or the output of a lab guest.
"""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree


class Skip(NamedTuple):
    test: str
    output: str


def skips_in(log: str) -> Iterator[Skip]:
    if log.startswith("<?xml"):
        for case in ElementTree.fromstring(log).iter("testcase"):
            if case.get("status") in ("notrun", "disabled"):
                yield Skip(case.attrib["name"], case.findtext("system-out", ""))
    else:
        for match in re.finditer(r"\[ RUN      \] (\S+)\n((?:(?!\[ RUN).*\n)*?)\[  SKIPPED \] \1", log):
            yield Skip(f"lab.{match[1]}", match[2])


def unlisted(skips: Iterator[Skip], allowed: str) -> list[Skip]:
    lines = [line for line in allowed.splitlines() if line.strip() and not line.startswith("#")]
    rules = [line.split(maxsplit=1) for line in lines]
    return [
        skip
        for skip in skips
        if not any(fnmatchcase(skip.test, test) and why in skip.output for test, why in rules)
    ]


def main() -> int:
    allowed = Path(__file__).with_name("allowed.txt")
    found = [
        skip
        for log in sys.argv[1:]
        for skip in unlisted(skips_in(Path(log).read_text(errors="replace")), allowed.read_text())
    ]
    for skip in found:
        print(f"{skip.test} was skipped for a reason that is not in {allowed}:\n{skip.output}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

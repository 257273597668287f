#!/usr/bin/env python3
"""A skip passes only if both its test and its reason are listed."""

import unittest

from check_skips import skips_in, unlisted

ALLOWED = "# a comment\n\nengine.Pmu.*  needs a hardware PMU\nlab.Big.* too large for a guest\n"

JUNIT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite>
  <testcase name="engine.Pmu.Listed" status="notrun"><system-out>it needs a hardware PMU</system-out></testcase>
  <testcase name="engine.Pmu.OtherReason" status="notrun"><system-out>needs root</system-out></testcase>
  <testcase name="model.OtherTest" status="notrun"><system-out>needs a hardware PMU</system-out></testcase>
  <testcase name="model.Passed" status="run"><system-out>Skipped</system-out></testcase>
</testsuite>
"""

GUEST = """[ RUN      ] Small.Passed
too large for a guest
[       OK ] Small.Passed (1 ms)
[ RUN      ] Big.Listed/stat
too large for a guest
[  SKIPPED ] Big.Listed/stat (0 ms)
[ RUN      ] Big.OtherReason
needs root
[  SKIPPED ] Big.OtherReason (0 ms)
[  SKIPPED ] 2 tests, listed below:
[  SKIPPED ] Big.Listed/stat
"""


def refused(log: str) -> list[str]:
    return [skip.test for skip in unlisted(skips_in(log), ALLOWED)]


class Skips(unittest.TestCase):
    def test_on_the_host(self) -> None:
        self.assertEqual(refused(JUNIT), ["engine.Pmu.OtherReason", "model.OtherTest"])

    def test_in_a_guest(self) -> None:
        self.assertEqual(refused(GUEST), ["lab.Big.OtherReason"])


if __name__ == "__main__":
    unittest.main()

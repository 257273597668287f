#!/usr/bin/env python3
"""Breaks the include rules in a copy of the sources, and sees the build refuse it."""

import shutil
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
# A folder that outgrows this gets sub-folders.
MAX_SOURCES = 26

# A file, its line, and the rule that forbids it.
FORBIDDEN = [
    ("user/base/a.h", '#include "model/keys.h"', "base/ may include only base/"),
    ("user/loader/a.cpp", "#include <symbols/a.h>", "loader/ may include only loader/, base/"),
    ("user/symbols/a.cpp", '#include "loader/a.h"', "symbols/ may include only symbols/, base/"),
    ("user/engine/bpf/a.h", '  #  include"cli/run/run.h"  // [;', "engine/ may include only"),
    ("user/cli/a.cpp", '#include "api/state.h"', "cli/ may include only"),
    ("user/formats/a.cpp", '#include "host/cpus.h"', "only formats/, base/, model/"),
    ("user/api/a.cpp", '#include "formats/text.h"', "api/ may include only"),
    ("user/cli/b.cpp", '#include "commands/stat/a.h"', "only commands/main.cpp may include a"),
    ("user/commands/top/a.cpp", '#include "commands/stat/a.h"', "only commands/main.cpp may"),
    ("user/commands/top/b.cpp", '#include "api/state.h"', "commands/top/ may include only"),
    ("user/engine/a.cpp", "#include <bpf/libbpf.h>", "only loader/ may include libbpf"),
    ("user/engine/b.cpp", "#include <tally.skel.h>", "only loader/ may include libbpf"),
    ("user/perf/a.cpp", "#include <gelf.h>", "only symbols/ may include libdw"),
    ("user/commands/stat/a.cpp", "#include <curses.h>", "only commands/top/ may include curses"),
    ("user/model/a.cpp", '#include "../cli/a.h"', "named by its path from user/"),
    ("user/model/b.cpp", '#include "base/../cli/a.h"', "named by its path from user/"),
    ("include/perftally/a.h", '#include "base/fd.h"', "include/ may include nothing of user/"),
    ("user/extra/a.cpp", "", "it belongs to no layer and to no command"),
    ("user/commands/shared.h", "", "it belongs to no layer and to no command"),
]
ALLOWED = [
    ("user/engine/bpf/ok.cpp", '#include "loader/object.h"\n#include "engine/user/a.h"'),
    ("user/formats/ok.cpp", '#include "formats/text.h"\n#include "model/keys.h"'),
    ("user/loader/ok.cpp", "#include <bpf/libbpf.h>"),
    ("user/base/ok.cpp", '#include <linux/bpf.h>\n// #include "cli/run/run.h"'),
    ("user/commands/main.cpp", '#include "commands/stat/stat.h"\n#include "cli/console.h"'),
    ("user/commands/top/screen/ok.cpp", '#include "commands/top/a.h"\n#include <curses.h>'),
]


def cmake(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["cmake", *arguments], capture_output=True, text=True, timeout=120, check=False
    )


class Layout(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def append(self, name: str, line: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.root / name).open("a") as file:
            print(line, file=file)

    def test_each_fault_is_named_with_its_file_and_rule(self) -> None:
        for name, line, *_ in [*FORBIDDEN, *ALLOWED]:
            self.append(name, line)
        check = cmake(f"-DROOT={self.root}", "-P", CHECKOUT / "cmake/Layout.cmake")
        self.assertNotEqual(check.returncode, 0)
        said = dict(line.split(": ", 1) for line in check.stderr.split("\n\n")[0].splitlines())
        self.assertCountEqual(said, [name for name, _, _ in FORBIDDEN])
        for name, _, rule in FORBIDDEN:
            self.assertIn(rule, said[name])

    def test_an_edit_fails_the_ordinary_build_until_it_is_undone(self) -> None:
        shutil.copy(CHECKOUT / "CMakeLists.txt", self.root)
        for folder in ("bpf", "cmake", "include", "user"):
            shutil.copytree(CHECKOUT / folder, self.root / folder)
        build = self.root / "build"
        configured = cmake("-S", self.root, "-B", build)
        self.assertEqual(configured.returncode, 0, configured.stderr)
        self.assertEqual(cmake("--build", build, "--target", "perftally_layout").returncode, 0)

        name = "user/model/keys.h"
        self.append(name, '#include "host/cpus.h"')
        for _ in range(2):
            built = cmake("--build", build, "--target", "perftally")
            self.assertNotEqual(built.returncode, 0)
            self.assertIn(f"{name}: includes host/cpus.h, but model/", built.stdout + built.stderr)

        shutil.copy(CHECKOUT / name, self.root / name)
        self.assertEqual(cmake("--build", build, "--target", "perftally_layout").returncode, 0)

    def test_no_folder_has_too_many_sources_to_read_at_a_glance(self) -> None:
        sources = Counter(
            path.parent.relative_to(CHECKOUT).as_posix()
            for top in ("bpf", "user", "tests")
            for path in (CHECKOUT / top).rglob("*")
            if path.suffix in (".c", ".cpp", ".h", ".js", ".py")
        )
        self.assertIn("user/model", sources)
        self.assertEqual({name: n for name, n in sources.items() if n > MAX_SOURCES}, {})


if __name__ == "__main__":
    unittest.main()

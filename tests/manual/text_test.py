#!/usr/bin/env python3
"""Checks the manual's links, paths and options against the checkout and the program."""

import os
import re
import subprocess
import sys
import unittest

from pages import CHECKOUT, FENCE, Page, read_pages

PAGES = {page.name: page for page in read_pages()}
SOURCE_DIRECTORIES = ("bpf", "cmake", "examples", "include", "packaging", "scripts", "user")


def file_of(page: Page, target: str) -> str:
    path = target.partition("#")[0]
    return os.path.normpath(os.path.join(os.path.dirname(page.name), path)) if path else page.name


def broken_links(page: Page) -> list[str]:
    broken = []
    for location, target in page.links():
        name, anchor = file_of(page, target), target.partition("#")[2]
        anchors = PAGES[name].anchors() if name in PAGES else []
        if not (CHECKOUT / name).exists() or (anchor and anchors.count(anchor) != 1):
            broken.append(f"{location}: {target}")
    return broken


def help_of(*command: str) -> str:
    return subprocess.check_output([sys.argv[1], *command, "--help"], text=True)


class Text(unittest.TestCase):
    maxDiff = None

    def test_each_link_leads_to_a_file_and_to_one_heading(self) -> None:
        self.assertEqual([link for page in PAGES.values() for link in broken_links(page)], [])

    def test_a_broken_link_is_found(self) -> None:
        page = Page("docs/a.md", "[a](limits.md#sizes) [b](limits.md#no)\n[c](none.md)")
        self.assertEqual(broken_links(page), ["docs/a.md:1: limits.md#no", "docs/a.md:2: none.md"])

    def test_each_kind_of_example_is_found(self) -> None:
        page = Page(
            "a.md",
            "```sh\n# why\na \\\nb  # what\nc\n```\n```console\n$ d\noutput\n```\n"
            "`perftally list -v \\| e`, `perftally stat`, `perftally report FILE`",
        )
        self.assertEqual(
            [example.commands for example in page.examples()],
            [["a b", "c"], ["d"], ["perftally list -v | e"]],
        )

    def test_the_readme_leads_to_every_page(self) -> None:
        readme = PAGES["README.md"]
        linked = {file_of(readme, target) for _, target in readme.links()}
        self.assertEqual(set(PAGES) - linked, {readme.name})

    def test_no_command_hides_in_a_block_without_a_language(self) -> None:
        hidden = [
            page.location(block.start())
            for page in PAGES.values()
            for block in FENCE.finditer(page.text)
            if not block[1] and re.search(r"^(sudo )?(build/)?perftally ", block[2], re.MULTILINE)
        ]
        self.assertEqual(hidden, [])

    def test_each_file_that_is_named_exists(self) -> None:
        pattern = rf"(?<![\w/.-])(?:tests|{'|'.join(SOURCE_DIRECTORIES)})/[\w/-]+\.[\w.]*\w"
        named = {path for page in PAGES.values() for path in re.findall(pattern, page.text)}
        self.assertIn("scripts/quickstart.sh", named)
        self.assertEqual([path for path in named if not (CHECKOUT / path).exists()], [])

    def test_each_page_that_the_sources_name_exists(self) -> None:
        named = {
            path
            for directory in SOURCE_DIRECTORIES
            for file in (CHECKOUT / directory).rglob("*")
            if file.is_file()
            for path in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))
        }
        self.assertEqual(named - set(PAGES), set())

    def test_each_option_is_in_the_manual(self) -> None:
        text = " ".join(page.prose() for page in PAGES.values())
        described = set(re.findall(r"(?<=[` ])--?[A-Za-z][\w-]*", text))
        options = [
            (command, spellings)
            for command in re.findall(r"^  (\w+)  ", help_of(), re.MULTILINE)
            for spellings in re.findall(r"^  (-\S+)", help_of(command), re.MULTILINE)
        ]
        self.assertIn(("serve", "--listen"), options)
        self.assertEqual([one for one in options if described.isdisjoint(one[1].split(","))], [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])

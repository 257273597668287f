"""Reads the manual's Markdown: its blocks, examples, headings and links."""

import re
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# In a sentence, a bare `perftally stat` is a name, and capitals or brackets make a synopsis.
INLINE_EXAMPLE = re.compile(r"`((?:sudo )?perftally \w+ (?![^`]*(?:\[|\b[A-Z]{2,}\b))[^`]+)`")


@dataclass(frozen=True)
class Example:
    """Commands that a reader types one after another."""

    location: str
    commands: list[str]


@dataclass(frozen=True)
class Page:
    name: str
    text: str

    def location(self, offset: int) -> str:
        line = 1 + self.text.count("\n", 0, offset)
        return f"{self.name}:{line}"

    def prose(self) -> str:
        """The text with its code blocks replaced by spaces, so that offsets stay valid."""
        return FENCE.sub(lambda block: re.sub(".", " ", block[0]), self.text)

    def examples(self) -> list[Example]:
        found = []
        for block in FENCE.finditer(self.text):
            lines = [line.strip() for line in block[2].replace("\\\n", "").splitlines()]
            if block[1] not in ("sh", "bash", "shell"):
                lines = [line[2:] for line in lines if line.startswith("$ ")]
            commands = [bare for line in lines if (bare := re.sub(r"(^|\s+)#\s.*", "", line))]
            if commands:
                found.append(Example(self.location(block.start()), commands))
        for span in INLINE_EXAMPLE.finditer(self.prose()):
            command = span[1].replace("\\|", "|").replace("\n", " ")
            found.append(Example(self.location(span.start()), [command]))
        return found

    def anchors(self) -> list[str]:
        """The headings' anchors, as GitHub derives them."""
        headings = re.findall(r"^#+ (.*)$", self.prose(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    def links(self) -> list[tuple[str, str]]:
        """The location and the target of each link to a file in the checkout."""
        links = re.finditer(r"\]\((?!https?:)([^)\s]+)\)", self.prose())
        return [(self.location(link.start()), link[1]) for link in links]


def read_pages() -> list[Page]:
    paths = [*sorted(CHECKOUT.glob("*.md")), *sorted(CHECKOUT.glob("docs/**/*.md"))]
    return [Page(str(path.relative_to(CHECKOUT)), path.read_text()) for path in paths]

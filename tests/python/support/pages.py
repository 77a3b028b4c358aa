"""The code blocks of the manual's pages."""

import re
from dataclasses import dataclass

from support.launch import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
FENCE = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    language: str
    text: str
    title: str | None = None  # the file that the reader is to save it as
    test: str | None = None  # the test that runs it, if not test_docs.py


def blocks(page):
    return [
        Block(language, text, **dict(re.findall(r'(\w+)="([^"]*)"', settings)))
        for language, settings, text in FENCE.findall(page.read_text())
    ]


def prose(page):
    return FENCE.sub("", page.read_text())

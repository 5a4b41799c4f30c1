"""Reads the examples out of the manual's pages."""

import re

from .python import ROOT


def text_of(page):
    """Of a page such as "docs/bias"."""
    return (ROOT / f"{page}.md").read_text()


def blocks_in(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def examples_in(page):
    """The Python blocks."""
    return blocks_in(page, "python")


def commands_in(page):
    """The `kernelwatch` lines of its shell blocks, and those after a prompt, without comments or `2>`."""
    lines = "".join(blocks_in(page, "sh")).splitlines() + re.findall(r"^\$ (.*)", text_of(page), re.MULTILINE)
    return [re.sub(r"\s+(# .*|2>\S+)", "", line) for line in lines if line.startswith("kernelwatch ")]

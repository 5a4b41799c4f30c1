import re

from .python import ROOT


def examples_in(page):
    """The Python blocks of a page, such as "docs/bias"."""
    return re.findall(r"```python\n(.*?)```", (ROOT / f"{page}.md").read_text(), re.DOTALL)

"""Takes the README's picture of the published site.

From the repository's root, after `make site`: python -m scripts.screenshot_site
"""

import argparse
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.site.browser import MISSING, Visitor, find_chromium, launch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, default=Path("html"))
    parser.add_argument("--page", default="index.html", help="with a view after '#', if you like")
    parser.add_argument("--output", type=Path, default=Path("docs/site.png"))
    parser.add_argument("--width", type=int, default=1200)
    parser.add_argument("--height", type=int, default=1100)
    parser.add_argument("--scheme", choices=["light", "dark"], default="light")
    args = parser.parse_args()
    if not (args.site / "index.html").is_file():
        parser.error(f"{args.site} holds no site: run `make site` first")
    if not find_chromium():
        parser.error(MISSING)
    with sync_playwright() as playwright, launch(playwright) as browser:
        visitor = Visitor(browser).visit(args.site, args.page, args.width, args.height, args.scheme)
        visitor.page.screenshot(path=args.output)
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()

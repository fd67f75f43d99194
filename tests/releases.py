"""The releases, as the changelog's headings name them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]

HEADINGS = re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
# The newest first.
COMMITS = re.findall(r"commit (\w+)\)", "\n".join(HEADINGS))

"""pip upgrades from a git URL only if the version has risen."""

import re
import tomllib

from packaging.version import Version

from tests.releases import HEADINGS, ROOT

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_changelog_opens_with_this_version():
    assert HEADINGS[0] == f"{VERSION} (Unreleased)"


def test_each_release_names_its_commit_and_has_a_lower_version():
    assert HEADINGS[1:]
    for heading in HEADINGS[1:]:
        release = re.fullmatch(r"([\d.]+).* \(\d{4}-\d\d-\d\d, commit [0-9a-f]{7,}\)", heading)
        assert release, heading
        assert Version(release[1]) < Version(VERSION)

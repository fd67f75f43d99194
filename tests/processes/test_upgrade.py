"""A database that a release filled opens whole in this version, and the last one runs on in it."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.processes.database import Database
from tests.processes.servers import absent
from tests.releases import COMMITS, ROOT

pytestmark = pytest.mark.vendor

LAST, FIRST = COMMITS[0], COMMITS[-1]
SCRIPT = Path(__file__).with_name("upgrade") / "shop.py"
SETTINGS = """
from tests.settings import *
DATABASES = {{"default": {database!r}}}
RECS = {{"SHOP": "paid.PaidStore", "RUNNER": "manual", "RESULTS": True, "HOLDOUT": 0.01}}
"""
SHOP = """
from tests.store.recs import Store
class PaidStore(Store):
    amount_field, currency_field = "amount", "order__currency"
"""
ERASED = ["erased", "erased late"]


def unpack(commit, path, folder):
    archive = subprocess.run(["git", "archive", commit, path], cwd=ROOT, capture_output=True)
    if archive.returncode:
        absent(f"This clone lacks the released commit {commit}.")
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)


@pytest.fixture(scope="module", params=COMMITS)
def commit(request):
    return request.param


@pytest.fixture(scope="module")
def seen(commit, tmp_path_factory, django_db_blocker):
    """What the shop showed after each step. Its own code stays that of the release throughout."""
    if commit == FIRST and os.environ.get("TEST_DATABASE") == "mysql":
        pytest.skip("The first release refused MySQL.")
    if commit == FIRST and not find_spec("sparse_dot_topn"):
        absent("The first release needs sparse-dot-topn, which is not installed.")
    folder = tmp_path_factory.mktemp("upgrade")
    project, release = folder / "project", folder / "release"
    unpack(commit, "tests", project)
    unpack(commit, "django_recs", release)
    (project / "paid.py").write_text(SHOP)

    def run(step, app):
        environment = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "shop_settings",
            "PYTHONPATH": os.pathsep.join([str(project), str(app)]),
        }
        ended = subprocess.run(
            [sys.executable, SCRIPT, step],
            cwd=project,
            env=environment,
            capture_output=True,
            text=True,
        )
        # Errors that the app keeps from a page are logged, and so end up here.
        assert not ended.returncode, ended.stderr
        assert "Traceback" not in ended.stderr, ended.stderr
        shown = json.loads(ended.stdout)
        assert Path(shown["app"]).is_relative_to(app)
        return shown

    with django_db_blocker.unblock():
        database = Database(folder / "shop.sqlite3")
        try:
            (project / "shop_settings.py").write_text(SETTINGS.format(database=database.settings))
            steps = {"fill": release, "upgrade": ROOT, "go_on": ROOT, "undo_import": ROOT}
            if commit == LAST:
                steps |= {"trade": release, "take_over": ROOT}
            return {step: run(step, app) for step, app in steps.items()}
        finally:
            database.drop()


@pytest.fixture(params=["upgrade", "go_on"], ids=["after migrate", "after a rebuild"])
def after(request, seen):
    return seen[request.param]


def held(export, like):
    """The part of an export that the release also gave. Neighbours belong to a build."""
    return {
        kind: [{field: row[field] for field in like[kind][0]} for row in export[kind]]
        for kind in ("purchases", "interests", "clicks", "experiments")
        if like[kind] or export[kind]
    }


def test_each_customers_history_is_whole(seen, after):
    before = seen["fill"]["customers"]
    assert len(before["cook1"]["purchases"]) == 8 + 2
    assert "recorded" in [purchase["source"] for purchase in before["cook2"]["purchases"]]
    assert len(before["cook3"]["interests"]) >= 2
    assert before["cook4"]["clicks"]
    assert before["cook4"]["experiments"]

    for name, export in before.items():
        assert held(after["customers"][name], export) == held(export, export)


@pytest.mark.parametrize("kind", ["imports", "rules", "tallies", "earnings"])
def test_imports_rules_and_results_are_whole(seen, after, kind):
    assert after[kind] == seen["fill"][kind]
    assert after[kind]


def test_stored_views_are_whole(commit, seen, after):
    before = seen["fill"]["views"]
    if commit != FIRST:  # It stored a repeated view once, and none of a visitor's.
        assert len(before) == 3 + 2 * 3
        assert len({view["guest"] for view in before if not view["customer"]}) == 2

    assert [{field: view[field] for field in before[0]} for view in after["views"]] == before


def test_no_purchase_is_lost_or_doubled(seen):
    assert seen["upgrade"]["purchases"] == seen["fill"]["purchases"]
    # Beside the shop's lines: two that were imported, and one that was recorded.
    assert len(seen["go_on"]["purchases"]) == seen["go_on"]["lines"] + 3


def test_the_erased_stay_erased(after):
    for name in ERASED:
        assert not after["customers"][name]["purchases"]
        assert not after["customers"][name]["interests"]
        assert name not in after["neighbours"]


def test_every_list_is_served_under_the_merchants_rules(seen, after):
    for name, titles in after["lists"].items():
        assert titles, name
        assert "pan5" not in titles
    assert after["lists"]["trending"][0] == "seed11"
    assert sorted(after["lists"]["buy_again"]) == sorted(seen["fill"]["lists"]["buy_again"])


def test_the_old_build_stays_until_a_rebuild_replaces_it(seen):
    assert seen["upgrade"]["live"] == seen["fill"]["live"]
    assert seen["go_on"]["live"] > seen["fill"]["live"]
    assert "cook1" in seen["go_on"]["neighbours"]


def test_an_old_import_can_be_taken_back(seen):
    assert len(seen["undo_import"]["customers"]["cook1"]["purchases"]) == 8


def test_a_deferred_list_on_a_page_from_before_the_upgrade_is_filled(seen):
    for html in seen["upgrade"]["deferred"]:
        assert "/products/" in html
    assert len(seen["upgrade"]["deferred"]) == 2


@pytest.mark.parametrize("commit", [LAST], indirect=True)
@pytest.mark.parametrize("step", ["trade", "take_over"])
def test_the_last_release_and_this_version_run_side_by_side(seen, step):
    """As in a rolling deploy. Each fills the deferred lists that the other has signed."""
    before, after = seen["undo_import"], seen[step]

    def added(name, kind):
        return len(after["customers"][name][kind]) - len(before["customers"][name][kind])

    assert ["/products/" in html for html in after["deferred"]] == [True, True]
    assert added("cook5", "purchases") == 2
    assert added("cook5", "interests") == 1
    assert added("cook1", "purchases") == 2
    assert not after["customers"]["cook6"]["purchases"]
    assert not after["customers"]["cook7"]["purchases"]
    assert "cook7" not in after["neighbours"]
    assert after["live"] > before["live"]
    assert all(after["lists"].values())

"""Runs the guide's weekly mail as it is printed."""

import re
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection

GUIDE = (Path(__file__).parents[2] / "docs/guide/mailing.md").read_text()


@pytest.fixture
def guide(transactional_db, built, settings, tmp_path):
    (tmp_path / "weekly_mail.html").write_text(re.findall("```django\n(.*?)```", GUIDE, re.S)[0])
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    names = {"__name__": "tests.store.mailing"}
    exec("".join(re.findall("```python\n(.*?)```", GUIDE, re.S)), names)
    with connection.schema_editor() as editor:
        editor.create_model(names["MailedPicks"])
    yield names
    with connection.schema_editor() as editor:
        editor.delete_model(names["MailedPicks"])
    del apps.all_models["store"]["mailedpicks"], User.picks
    apps.clear_cache()


def test_three_weeks_of_mail_have_absolute_links_and_no_repeat(guide, mailoutbox):
    User.objects.filter(username__endswith="0").update(email="someone@example.com")
    weeks = []
    for _ in range(3):
        mailoutbox.clear()
        guide["send_weekly_mail"](User.objects.exclude(email="").order_by("pk"))
        weeks.append(
            [set(re.findall('href="(.*?)"', one.alternatives[0][0])) for one in mailoutbox]
        )
    assert len(weeks[0]) == 2
    assert weeks[0][0] != weeks[0][1]
    for mails in zip(*weeks, strict=True):
        links = set().union(*mails)
        # Each customer has bought 8 of the 24 products, so the third mail holds the last four.
        assert list(map(len, mails)) == [6, 6, 4]
        assert len(links) == 16
        assert all(link.startswith("https://shop.example/products/") for link in links)

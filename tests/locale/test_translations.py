"""Every shipped language has all that a shopper reads, and is compiled from its present source."""

import gettext
import re
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po
from django.template import Context, Template
from django.utils import translation

import django_recs
from django_recs.lists import LISTS

APP = Path(django_recs.__file__).parent
LANGUAGES = ["de", "es", "fr", "it", "ja", "nl", "pl", "pt", "pt_BR", "zh_Hans", "zh_Hant"]


@pytest.fixture(scope="module")
def shoppers_texts():
    keywords = dict.fromkeys(["_", "gettext", "gettext_noop"])
    files = [APP / "serving/request.py", *APP.glob("pages/*.py")]
    found = (entry for file in files for entry in extract_from_file("python", file, keywords))
    return {text for _, text, _, _ in found} | {one.heading for one in LISTS.values()}


def placeholders(text):
    return sorted(re.findall(r"%(?:\(\w+\))?.?", text))


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_language_is_whole_labelled_and_compiled(language, shoppers_texts):
    folder = APP / "locale" / language / "LC_MESSAGES"
    with (folder / "django.po").open("rb") as po, (folder / "django.mo").open("rb") as mo:
        source, compiled = read_po(po), gettext.GNUTranslations(mo)
    translations = {message.id: message.string for message in source if message.id}

    assert "Machine-translated" in source.header_comment
    assert set(translations) == shoppers_texts
    for text, translated in translations.items():
        assert translated not in ("", text)
        assert placeholders(translated) == placeholders(text)
        assert compiled.gettext(text) == translated


@pytest.mark.parametrize(
    ("language", "heading"),
    [
        ("es-mx", "Se vende ahora"),
        ("de-at", "Derzeit gefragt"),
        ("pt-br", "Em alta"),
        ("zh-hans", "正在热卖"),
        ("zh-hant", "正在熱賣"),
    ],
)
def test_a_page_is_headed_in_the_active_language(built, language, heading):
    with translation.override(language):
        page = Template('{% load recs %}{% recs "trending" %}').render(Context())

    assert heading in page

"""Every script has words."""

import pytest

from django_recs.engine.data.words import words_of
from tests.engine.shops import Build, shop

# Three colours, three nouns, and what stands between them.
TITLES = {
    "Hindi": ("लाल नीली हरी", "साड़ी टोपी कुर्सी", " "),
    "Tamil": ("சிவப்பு நீல பச்சை", "புடவை தொப்பி நாற்காலி", " "),
    "Bengali": ("লাল নীল সবুজ", "শাড়ি টুপি জামা", " "),
    "Thai": ("แดง ฟ้า เขียว", "เสื้อ หมวก กระเป๋า", ""),
    "Khmer": ("ក្រហម ខៀវ បៃតង", "អាវ មួក កាបូប", ""),
    "Burmese": ("အနီ အပြာ အစိမ်း", "ဦးထုပ် ဖိနပ် လုံချည်", ""),
    "Japanese": ("赤 青 緑", "シャツ コップ かばん", ""),
    "Chinese": ("红 蓝 绿", "杯 帽 鞋", ""),
    "Korean": ("빨간 파란 초록", "컵 책 옷", " "),
    "Arabic": ("أحمر أزرق أخضر", "قميص كوب كتاب", " "),
    "Greek": ("κόκκινο μπλε πράσινο", "καπέλο ΠΟΤΉΡΙ βιβλίο", " "),
}


@pytest.mark.parametrize("language", TITLES)
def test_a_product_finds_its_other_colours(language):
    colours, nouns, gap = TITLES[language]
    texts = [f"{noun}{gap}{colour}" for noun in nouns.split() for colour in colours.split()]
    build = Build(shop([], texts=texts))

    for product in range(9):
        others = {other for other in range(9) if other // 3 == product // 3} - {product}
        assert others <= set(build.top("similar_products", anchors=[product], count=4))


def test_a_word_is_the_same_in_any_case_width_or_composition():
    assert list(words_of("CAFE\u0301 ｍｕｇｓ of the café, a mug")) == ["café", "mug"]


def test_words_at_the_end_of_a_long_text_count():
    preamble = "Lovely quality, made to last. " * 31
    texts = [f"Item\n{preamble}\n{preamble}{word}" for word in ("kettle", "hose", "kettle", "rake")]

    assert Build(shop([], texts=texts)).top("similar_products", anchors=[0])[0] == 2

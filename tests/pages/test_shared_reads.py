"""Tags with no other tag between them share their reads, and give the lists of separate tags."""

import pytest
from django.template import RequestContext, Template, TemplateSyntaxError

from django_recs import history
from django_recs.models import Rule
from tests.real_shops import queries
from tests.shopping import customer, product, rebuild
from tests.store.models import Category, Product
from tests.store.recs import Store

pytestmark = pytest.mark.usefixtures("built")

APART = "{% spaceless %}{% endspaceless %}"
BOUGHT = '{% recs "also_bought" product=pan limit=4 %}'
OWN = '{% recs "customers_like_you" product=pan limit=4 %}'


@pytest.fixture
def render(rf):
    def render(text, **values):
        request = rf.get("/")
        request.user, request.session = customer("cook0"), {"cart": [product("seed1").pk]}
        context = RequestContext(request, {"pan": product("pan1"), **values})
        with queries() as statements:
            html = Template("{% load recs %}" + text).render(context)
        return html, [sql.rpartition(";")[2] for sql in statements]

    return render


def test_a_page_reads_our_state_and_the_products_once(render):
    html, statements = render(f"{BOUGHT}<hr>{{{{ pan }}}}{OWN}" + '{% recs "trending" limit=4 %}')
    assert html.count('class="recs-item"') == 12
    assert sum("django_recs_state" in sql for sql in statements) == 1
    assert sum("store_product" in sql for sql in statements) == 1


@pytest.mark.parametrize("has_rules", [False, True])
def test_the_lists_are_those_of_tags_that_stand_apart(render, rule, has_rules):
    history.record(customer("cook0"), product("pan3"))
    Product.objects.filter(title__in=["pan0", "seed2"]).update(is_active=False)
    if has_rules:
        rule(Rule.Action.CAP, at_most=2, list_name="customers_like_you")
        rule(Rule.Action.PIN, product=product("seed5"))
    tags = [
        '{% get_recs "also_bought" product=pan limit=2 as first %}{{ first.0.item }}',
        BOUGHT,
        '{% recs "categories" %}',
        OWN,
        '{% recs "recently_viewed" %}',
        '{% recs "trending" limit=2 category=pan.category %}',
        '{% recs "trending" limit=2 within=seeds exclude=pan %}',
        '{% recs "buy_again" limit=2 defer=True %}',
        '{% recs "trending" limit=2 customer=gardener %}',
        '{% recs "similar_products" product=first.0.item limit=2 %}',
        '{% recs "trending" offset=3 %}',
    ]
    seeds = Product.objects.filter(title__startswith="seed")
    values = {"seeds": seeds, "gardener": customer("gardener0")}

    together, apart = render("".join(tags), **values), render(APART.join(tags), **values)

    assert together[0] == apart[0]
    assert together[0].count("<section") >= 7
    assert len(together[1]) != len(apart[1])


def test_skipped_items_do_not_count_towards_a_cap(render, rule):
    for number in range(10):
        product(f"odd{number}", category=Category.objects.create(name=f"odd{number}"))
    rebuild()
    rule(Rule.Action.CAP, at_most=2, list_name="also_bought")
    tags = ['{% recs "trending" limit=8 category=pan.category %}', BOUGHT]
    assert render("".join(tags))[0] == render(APART.join(tags))[0]


def test_each_argument_is_read_once_in_each_turn_of_a_loop(render):
    limits = iter([1, 2, 3, 4])
    tag = '{% get_recs "trending" limit=limit as found %}{{ found|length }}'
    html, _ = render('{% for turn in "ab" %}' + tag + tag + "{% endfor %}", limit=limits.__next__)
    assert html == "1234"


def test_a_list_in_a_branch_that_is_not_taken_is_not_made(render):
    _, statements = render(BOUGHT + "{% if False %}" + OWN + "{% endif %}")
    assert not any("django_recs_purchase" in sql for sql in statements)


def test_a_mistake_is_reported_as_its_own_tags(render):
    with pytest.raises(TemplateSyntaxError, match="In the list 'weekly'"):
        render(BOUGHT + '{% recs "weekly" %}')


class FaultyStore(Store):
    def get_categories(self, request):
        raise RuntimeError

    def get_selection(self, name, request):
        raise RuntimeError


@pytest.mark.parametrize("faulty", ['"categories" customer=None', '"trending" within="sale"'])
def test_one_lists_fault_leaves_the_others(render, recs, logged_errors, caplog, faulty):
    recs(SHOP=f"{__name__}.FaultyStore")
    html, _ = render(f"{{% recs {faulty} %}}" + '{% recs "trending" %}')
    assert html.count('class="recs-item"') == 10
    assert caplog.text.count("could not be served") == 1

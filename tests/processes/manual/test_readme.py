"""Follows the README in a new ``startproject``."""

from tests.processes.manual.new_project import Project, blocks

VISIT = """
import importlib.resources, re
from django.contrib.staticfiles import finders
from django.test import Client
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.get(username="customer7"))
page = client.get(f"/{Product.objects.get(title='tea').pk}/").content.decode()
print(*re.search(r'recs-name">(\\w+).*?src="(.*?)".*?recs-price">(.*?)<', page, re.S).groups())
print(client.get("/recs/customers-like-you/").json()["results"][0]["title"])
client.force_login(User.objects.create_superuser("admin"))
print(client.get("/admin/django_recs/", follow=True).status_code)
files = importlib.resources.files("django_recs")
print(bool(finders.find("django_recs/deferred.js")), (files / "py.typed").is_file())
print((files / "locale/de/LC_MESSAGES/django.mo").is_file())
"""
DESCRIBE = """
from django.test import Client
for name in ("trending", "categories"):
    found = Client(headers={"host": "localhost"}).get(f"/recs/{name}/").json()["results"][0]
    print(found["kind"], found["url"] and found["url"][:6], found.get("price_text"))
"""


def test_the_readmes_steps_put_a_personal_list_on_a_product_page(tmp_path):
    project = Project(tmp_path)
    project.start()
    steps = blocks("README.md", "A list on your product page")
    assert len(steps) == 4

    project.follow(steps)

    project.add_urls()
    card = "cups http://localhost/photo.jpg $5.00"
    assert project.shell(VISIT) == [card, "cups", "200", "True True", "True"]
    assert 'line_model = "store.OrderLine"' in project.manage("recs_init")

    project.append("store/recs.py", '    category_field = "category"\n')
    for heading in ("Pictures, prices and links", "More fields in REST"):
        project.follow(blocks("docs/guide/cards.md", heading)[:1])
    project.manage("recs_rebuild")
    assert project.shell(DESCRIBE) == ["product /shop/ $5.00 kr", "category None None"]

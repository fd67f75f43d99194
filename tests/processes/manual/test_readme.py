"""Follows the README in a new ``startproject``."""

from tests.processes.manual.new_project import Project, blocks

VISIT = """
import importlib.resources, re
from django.contrib.staticfiles import finders
from django.test import Client
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.get(username="customer7"))
page = client.get(f"/{Product.objects.get(title='tea').pk}/").content.decode()
print(re.findall(r'recs-item">(\\w+)', page)[0])
print(client.get("/recs/customers-like-you/").json()["results"][0]["title"])
client.force_login(User.objects.create_superuser("admin"))
print(client.get("/admin/django_recs/", follow=True).status_code)
files = importlib.resources.files("django_recs")
print(bool(finders.find("django_recs/deferred.js")), (files / "py.typed").is_file())
print((files / "locale/de/LC_MESSAGES/django.mo").is_file())
"""


def test_the_readmes_steps_put_a_personal_list_on_a_product_page(tmp_path):
    project = Project(tmp_path)
    project.start()
    steps = blocks("README.md", "A list on your product page")
    assert len(steps) == 4

    project.follow(steps)

    project.add_urls()
    assert project.shell(VISIT) == ["cups", "cups", "200", "True True", "True"]
    assert 'line_model = "store.OrderLine"' in project.manage("recs_init")

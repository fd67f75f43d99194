from contextlib import ExitStack, closing

import pytest

from tests.processes.database import IS_SQLITE
from tests.processes.servers import Redis
from tests.processes.sites import Site

_open_sites = []


def pytest_itemcollected(item):
    item.add_marker("processes")


def pytest_runtest_setup(item):
    if item.get_closest_marker("sqlite_only") and not IS_SQLITE:
        pytest.skip("It is about SQLite.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if call.excinfo and call.when == "call":
        report.sections += [(str(site.folder), site.report()) for site in _open_sites]
    return report


@pytest.fixture(autouse=True)
def _gates_opened():
    """A test that fails must not leave the processes that it shares waiting."""
    yield
    for site in _open_sites:
        for gate in (site.folder / "gates").iterdir():
            gate.unlink(missing_ok=True)


@pytest.fixture(scope="package")
def template(tmp_path_factory, django_db_blocker):
    """A database of cooks and gardeners with a live build. Django's test database is not used."""
    folder = tmp_path_factory.mktemp("template")
    with django_db_blocker.unblock(), closing(Site(folder, recs={"RUNNER": "manual"})) as site:
        site.script(
            "from django.core.management import call_command\n"
            "call_command('migrate', verbosity=0)\n"
            "shopping.two_tastes()\n"
            "shopping.rebuild()"
        )
        yield site.shop


def _site_maker(template, tmp_path_factory):
    with ExitStack() as stack:

        def make(**options):
            site = Site(tmp_path_factory.mktemp("site"), template, **options)
            _open_sites.append(site)
            stack.callback(_open_sites.remove, site)
            return stack.enter_context(closing(site))

        yield make


@pytest.fixture
def new_site(template, tmp_path_factory):
    yield from _site_maker(template, tmp_path_factory)


@pytest.fixture(scope="module")
def new_shared_site(template, tmp_path_factory):
    """For a module's tests to share, as starting processes is what takes the time."""
    yield from _site_maker(template, tmp_path_factory)


@pytest.fixture
def broker():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def shared_broker():
    server = Redis()
    yield server
    server.stop()

"""Schemathesis sends what our own schema allows, and what it does not."""

from collections import Counter

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, given, settings

from tests.shopping import customer

CSRF_TOKEN = "a" * 32


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_no_request_is_a_server_error(transactional_db, built, client, mode):
    staff = customer("cook0")
    staff.is_superuser = True
    staff.save()
    client.force_login(staff)
    cookie = f"sessionid={client.cookies['sessionid'].value}; csrftoken={CSRF_TOKEN}"
    document = SchemaGenerator().get_schema(public=True)
    # Random credentials would stop every request at the door.
    del document["components"]["securitySchemes"]
    for operations in document["paths"].values():
        for operation in operations.values():
            del operation["security"]
    schema = schemathesis.openapi.from_dict(document)
    schema.app = get_wsgi_application()
    statuses = Counter()

    for operation in schema.get_all_operations():

        @given(operation.ok().as_strategy(generation_mode=mode))
        @settings(
            max_examples=25,
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        def send(case):
            response = case.call(headers={"X-CSRFToken": CSRF_TOKEN, "Cookie": cookie})
            assert response.status_code < 500
            statuses[response.status_code] += 1

        send()

    assert statuses[200] + statuses[400] + statuses[404] > 100, statuses

"""Only this app knows the broker, so nothing works unless django_recs finds it."""

import json
import os

from celery import Celery, Task


class TenantTask(Task):
    """As in multi-tenant projects: it refuses a message that lacks its own header."""

    def apply_async(self, *args, **options):
        return super().apply_async(*args, headers={"tenant": "main"}, **options)

    def __call__(self, *args, **kwargs):
        if not self.request.get("tenant"):
            raise LookupError("No tenant.")
        return super().__call__(*args, **kwargs)


_config = json.loads(os.environ["SITE_CELERY"])
app = Celery("shop", task_cls=TenantTask if _config.pop("tenants", False) else None)
app.conf.update(_config)

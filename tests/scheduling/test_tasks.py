import pytest
from celery import Celery

from django_recs import tasks


@pytest.mark.parametrize("name", ["rebuild", "rebuild_when_due", "compute_blocks", "evaluate"])
def test_the_projects_task_settings_do_not_reach_our_tasks(name):
    app = Celery("shop", set_as_current=False)
    app.conf.update(
        task_annotations={"*": {"time_limit": 60, "soft_time_limit": 50}},
        task_acks_late=True,
        task_default_rate_limit="1/h",
    )

    @app.task(shared=False)
    def theirs():
        pass

    ours = app.tasks[f"{tasks.__name__}.{name}"]

    assert (theirs.time_limit, theirs.acks_late, theirs.rate_limit) == (60, True, "1/h")
    assert (ours.acks_late, ours.rate_limit) == (False, "0/s")
    assert min(ours.time_limit, ours.soft_time_limit) > 3600

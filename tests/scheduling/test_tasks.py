import time

import pytest
from celery import Celery
from kombu import Exchange, Queue
from kombu.exceptions import SerializerNotInstalled
from kombu.transport import memory

from django_recs import tasks
from django_recs.models import State

QUORUM = {"x-queue-type": "quorum"}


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


class AsRabbitMQ(memory.Transport):
    """A broker in memory, for which Celery routes delayed tasks as it does for RabbitMQ."""

    driver_type = "amqp"


@pytest.fixture
def quorum_queues(db):
    pytest.importorskip("kombu.transport.native_delayed_delivery", reason="Celery 5.5 added it.")
    queue = Queue("shop", Exchange("shop", "topic"), "shop", queue_arguments=QUORUM)
    with Celery("shop", broker="amqp://", set_as_current=False) as app:
        app.conf.update(broker_transport=AsRabbitMQ, task_queues=[queue], task_default_queue="shop")
        yield app


@pytest.mark.parametrize("seconds_left", [0.9, 1.9, 29.9, 3000])
def test_a_waiting_task_comes_again_through_quorum_queues(quorum_queues, seconds_left):
    with quorum_queues.connection() as broker:
        delayed = Queue("delayed", Exchange("celery_delayed_27", "topic"), "#")(broker)
        delayed.declare()
        due_at = time.time() + seconds_left
        State.change(due_at=due_at)

        tasks.rebuild_when_due(0)

        # The routing key spells the delay in binary.
        key = delayed.get(no_ack=True).delivery_info["routing_key"]
    delay = int(key.removesuffix("shop").replace(".", ""), 2)
    assert min(due_at - time.time(), 30) <= delay <= 30


@pytest.mark.urls("tests.admin.urls")
def test_the_console_tells_of_a_waiting_task_that_could_not_be_sent(quorum_queues, admin_client):
    quorum_queues.conf.task_serializer = "missing"
    State.change(due_at=time.time() + 10)

    with pytest.raises(SerializerNotInstalled):
        tasks.rebuild_when_due(0)

    assert "could not be started" in admin_client.get("/admin/django_recs/overview/").text

"""A broker that is down, hangs or loses messages costs no order, and no time."""

import os
import signal

import pytest

from tests.processes.servers import bound_socket
from tests.processes.waiting import quickest, until


@pytest.fixture
def site(new_site, broker):
    site = new_site(celery={"broker_url": broker.url, "result_backend": broker.url})
    site.page()
    return site


@pytest.mark.parametrize("fault", ["refused", "silent"])
def test_checkout_is_prompt_and_its_order_is_built_when_the_broker_is_back(site, broker, fault):
    if fault == "refused":
        broker.stop()
    else:
        os.kill(broker.process.pid, signal.SIGSTOP)

    def checkout_that_sends():
        site.let_time_pass(120)
        site.checkout()

    assert quickest(checkout_that_sends) < 1
    until(lambda: site.logged("could not be run") and site.state("runner_error"), limit=15)
    assert site.purchases() == site.lines()

    until(lambda: not site.json("process")["background_threads"])
    broker.stop()
    broker.start()
    site.start_workers()
    site.let_time_pass(15)
    assert quickest(site.page) < 1
    until(lambda: site.page() and site.is_built())
    assert site.state("runner_error") == ""


def test_a_lost_message_is_sent_again_by_a_page(site, broker):
    site.checkout()
    until(broker.queued)
    broker.client.flushall()
    site.page()
    until(lambda: not site.json("process")["background_threads"])
    assert not broker.queued(), "The runner is not overdue yet."

    site.let_time_pass(60)
    site.page()

    until(broker.queued)
    site.start_workers()
    until(site.is_built)


@pytest.mark.parametrize("fault", ["refused", "silent"])
def test_the_next_broker_url_is_tried(new_site, broker, fault):
    with bound_socket() as down:
        if fault == "silent":
            down.listen()
        urls = [f"redis://127.0.0.1:{down.getsockname()[1]}/0", broker.url]
        site = new_site(celery={"broker_url": urls if fault == "silent" else ";".join(urls)})

        site.script("shopping.order('cook0', 'seed1')")

    assert len(broker.queued()) == 1
    assert not site.errors()

"""RECS["WORKERS"] = 2: two Celery workers share the blocks of one rebuild."""

import os

import pytest

from tests.processes.servers import kill_group
from tests.processes.sites import READING_CATALOGUE
from tests.processes.waiting import until

PICKING_A_BLOCK = "SELECT django_recs_build.blocks_left"


class Cluster:
    def __init__(self, site):
        self.site = site
        self.workers = []

    def begin(self):
        """Starts a rebuild. Returns the leader and the helper, held before their first block."""
        site = self.site
        self.workers += site.start_workers(2 - len(self.workers))
        site.forget_events()
        site.ours.run("UPDATE django_recs_state SET full_requested = %s", True)
        reading = site.gate(READING_CATALOGUE)
        site.request("delay")
        leader = reading.reached()
        gates = [site.gate(PICKING_A_BLOCK, pid) for pid in (leader, rf"(?!{leader} )\d+")]
        reading.open()
        for gate in gates:
            gate.reached()
        return gates

    def kill(self, gate):
        group = os.getpgid(gate.reached())
        [worker] = [worker for worker in self.workers if worker.pid == group]
        kill_group(worker)
        self.workers.remove(worker)
        gate.open()

    def finished(self):
        [build] = until(lambda: self.site.events("finished"))
        assert self.site.builds("live") == [build["build"]]
        return build

    def rows_written(self, status):
        sql = "SELECT rows_written FROM django_recs_build WHERE status = %s"
        return self.site.ours.value(sql, status)


@pytest.fixture(scope="module")
def cluster(new_shared_site, shared_broker):
    site = new_shared_site(celery={"broker_url": shared_broker.url}, recs={"RUNNER": "manual"})
    site.request("grow", customers=2100)
    site.request("rebuild")
    # The web server has started, and so has built alone.
    site.settings["RECS"]["WORKERS"] = 2
    return Cluster(site)


@pytest.fixture(scope="module")
def alone(cluster):
    """What one process builds."""
    return outcome(cluster.site)


def outcome(site):
    names = [f"buyer{n}" for n in range(0, 2100, 300)]
    return site.rows(), site.json("lists", name=names, product=["ware1", "ware2"])


@pytest.mark.vendor
def test_the_work_is_shared_and_equals_that_of_one_process(cluster, alone):
    leader, helper = cluster.begin()

    helper.open()
    until(lambda: cluster.rows_written("running"))
    leader.open()

    cluster.finished()
    assert cluster.rows_written("live") == len(alone[0])
    assert outcome(cluster.site) == alone
    assert not cluster.site.errors()


@pytest.mark.vendor
def test_the_leader_does_the_share_of_a_killed_helper(cluster, alone):
    leader, helper = cluster.begin()
    survivor = leader.reached()

    cluster.kill(helper)
    leader.open()

    assert cluster.finished()["pid"] == survivor
    assert outcome(cluster.site) == alone


def test_the_helper_takes_over_from_a_killed_leader(cluster, alone):
    site = cluster.site
    leader, helper = cluster.begin()
    survivor, [abandoned] = helper.reached(), site.builds("running")

    cluster.kill(leader)
    site.let_time_pass(15)
    helper.open()

    assert cluster.finished()["pid"] == survivor
    assert outcome(site) == alone
    assert abandoned in site.builds("failed")
    assert abandoned not in site.stored_builds()

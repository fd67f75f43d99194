"""RECS["WORKERS"] = 2: two Celery workers share the blocks of one rebuild."""

import os

import pytest

from tests.processes.servers import kill_group
from tests.processes.sites import READING_CATALOGUE
from tests.processes.waiting import until

CLAIMING_A_BLOCK = "UPDATE django_recs_block SET worker"


class Cluster:
    def __init__(self, site):
        self.site = site
        self.workers = []

    def begin(self):
        """Starts a rebuild. Returns the leader and the helper, each held with a claimed block."""
        site = self.site
        self.workers += site.start_workers(2 - len(self.workers))
        site.forget_events()
        site.ours.run("UPDATE django_recs_state SET full_requested = %s", True)
        reading = site.gate(READING_CATALOGUE)
        site.request("delay")
        leader = reading.reached()
        gates = [site.gate(CLAIMING_A_BLOCK, pid) for pid in (leader, rf"(?!{leader} )\d+")]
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

    def storers(self, build):
        sql = "SELECT DISTINCT worker FROM django_recs_block WHERE done AND build = %s"
        return {int(name.split(":")[1]) for (name,) in self.site.ours.run(sql, build["build"])}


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
    both = {leader.reached(), helper.reached()}

    helper.open()
    until(lambda: "Stored block" in (cluster.site.folder / "log").read_text())
    leader.open()

    assert cluster.storers(cluster.finished()) == both
    assert outcome(cluster.site) == alone
    assert not cluster.site.errors()


@pytest.mark.vendor
def test_the_leader_redoes_the_block_of_a_killed_helper(cluster, alone):
    leader, helper = cluster.begin()
    survivor = leader.reached()

    cluster.kill(helper)
    leader.open()

    assert cluster.storers(cluster.finished()) == {survivor}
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

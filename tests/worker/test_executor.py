"""How jobs are claimed, give way, fail and stop. Their work is made up here, so that each test decides what happens."""

import time
from queue import Queue
from threading import Event

import pytest

from triage.errors import TriageError
from triage.messages import Message, verbatim
from triage.store.service import jobs
from triage.store.service.jobs import JobKind, NewJob, open_jobs
from triage.store.service.upkeep import make_everything_due
from triage.store.service.workers import record_error, service_status
from triage.worker.executor import Executor
from triage.worker.job_workspace import JobWorkspace, RunningJob
from triage.worker.queues import FORUMS, Capabilities, Priority, RerunQueue
from triage.worker.tasks import Done, Task

PATIENCE = 120
SIMULATORS = "simulators/some"
CAN = Capabilities((RerunQueue(SIMULATORS, {}),), ("rknn-toolkit2",), reaches_forums=True)


class Service:
    """Executors on one database, whose jobs are functions of the workspace."""

    def __init__(self, workspace):
        self.workspace, self.works, self.executors = workspace, {}, []

    def queue(self, key, work, queue=SIMULATORS, kind=JobKind.UPDATE, priority=Priority.FRESH):
        self.works[key] = work
        return self.do(jobs.queue_job, NewJob(key, kind, queue, priority))

    def start(self, worker="worker"):
        self.executors.append(executor := Executor(self.workspace, worker, lambda: None))
        executor.can = CAN
        executor.serve_queues()
        return executor

    def do(self, function, *arguments):
        with self.workspace.database.write() as connection:
            return function(connection, *arguments)

    def finish(self):
        until(lambda: not self.do(open_jobs))
        return self.do(service_status)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def service(workspace, monkeypatch):
    service = Service(workspace)
    monkeypatch.setattr(Task, "do", lambda task: service.works[task._job.key](task._workspace.open("")) or Done())
    yield service
    for executor in service.executors:
        executor.stop(0)


def test_a_queue_is_done_one_job_at_a_time_by_priority_and_then_by_age(service):
    happened = []

    def work(name):
        return lambda _: happened.append((name, service.do(service_status).running))

    for name, priority in [("bulk", Priority.FIRST_RUNS), ("old", Priority.ASKED), ("new", Priority.ASKED)]:
        service.queue(name, work(name), priority=priority)
    service.start()
    service.finish()
    assert happened == [("old", 1), ("new", 1), ("bulk", 1)]


def test_several_workers_do_each_job_once(service):
    done = []
    for number in range(40):
        service.queue(str(number), lambda _, number=number: done.append(number))
    for worker in "abc":
        service.start(worker)
    service.finish()
    assert sorted(done) == list(range(40))


def test_a_job_waits_until_a_running_worker_gains_its_queue(service):
    executor = service.start()
    service.queue("waits", lambda _: None, "simulators/new")
    service.queue("other", lambda _: None)
    until(lambda: [(job.key, job.starts) for job in service.do(open_jobs)] == [("waits", 0)])
    executor.can = Capabilities((RerunQueue("simulators/new", {}),))
    executor.serve_queues()
    assert service.finish().errors == []


def test_a_claim_whose_answer_was_lost_is_taken_up_by_that_worker_only(service):
    service.queue("lost", lambda _: None)
    service.do(jobs.claim_job, SIMULATORS, "worker")
    assert service.do(jobs.claim_job, SIMULATORS, "another") is None
    service.start("worker")
    assert service.finish().errors == []


def test_a_job_that_keeps_killing_workers_is_put_off(service):
    begun = []
    service.queue("poll 1", begun.append, FORUMS, JobKind.POLL)
    for worker in "abcde":
        claimed = service.do(jobs.claim_job, FORUMS, worker)
        service.do(jobs.release_jobs, [worker])
        assert not service.do(jobs.finish_job, claimed)
    service.start()
    (error,) = service.finish().errors
    assert (begun, error.message) == ([], Message("job.kills-workers", times=5))


def test_a_failed_job_waits_for_its_retry_and_its_error_goes_when_it_works(service):
    def fail(_):
        raise TriageError(verbatim("\0 and \ud800" + "!" * 5000))

    service.queue("poll 1", fail, FORUMS, JobKind.POLL)
    service.start()
    status = service.finish()
    assert [(queue.queue, queue.resting) for queue in status.queues] == [(FORUMS, 1)]
    assert [(error.subject.text("zh"), len(str(error.message))) for error in status.errors] == [("任务 poll 1", 2000)]
    assert not service.queue("poll 1", lambda _: None, FORUMS, JobKind.POLL)
    service.do(make_everything_due)
    assert service.queue("poll 1", lambda _: None, FORUMS, JobKind.POLL)
    assert service.finish().errors == []


def test_a_bulk_rerun_waits_while_a_post_is_read(service, monkeypatch):
    happened, post_is_read, pause = Queue(), Event(), RunningJob.pause
    monkeypatch.setattr(
        RunningJob, "pause", lambda job, seconds: (seconds and happened.put("waits"), pause(job, seconds))
    )

    def read_a_post(workspace):
        happened.put("reads")
        post_is_read.wait(PATIENCE)

    def rerun(workspace):
        with workspace.progress.task(verbatim("Running")):
            happened.put("runs")

    service.start()
    service.queue("post", read_a_post, CAN.posts_queue, JobKind.READ)
    assert happened.get(timeout=PATIENCE) == "reads"
    service.queue("bulk", rerun, kind=JobKind.RUN_ONCE, priority=Priority.FIRST_RUNS)
    assert happened.get(timeout=PATIENCE) == "waits"
    post_is_read.set()
    service.finish()
    assert happened.queue[-1] == "runs"


@pytest.mark.parametrize("cause", ["its queue is gone", "the worker stops"])
def test_a_stopped_job_is_handed_back_and_stores_nothing_more(service, cause):
    has_begun, has_stopped = Event(), Event()

    def work(workspace):
        with workspace.progress.task(verbatim("Running")) as advance:
            has_begun.set()
            has_stopped.wait(PATIENCE)
            if cause == "its queue is gone":
                advance(1, 2)
            with workspace.database.write() as connection:
                record_error(connection, verbatim("A run"), verbatim("It was killed"))

    service.queue("batch", work)
    executor = service.start()
    assert has_begun.wait(PATIENCE)
    if cause == "its queue is gone":
        executor.can = Capabilities()
        executor.serve_queues()
    else:
        executor.stop(0)
    has_stopped.set()
    until(lambda: not executor.running)
    assert [(each.state, each.starts) for each in service.do(open_jobs)] == [("queued", 0)]
    assert service.do(service_status).errors == []


def test_a_workspace_that_is_kept_warm_gets_a_spare_and_is_closed_in_the_end(desk, toolkits, monkeypatch):
    with desk.borrow(toolkits, "2.3.0").workspace() as own:
        kept = JobWorkspace(own.database, own.locations, 300)
        with kept.used_by(None):
            (simulator,) = kept.open("").simulators
        kept.rest(keep_warm=0)
        assert simulator.parent_id is None
        kept.rest(keep_warm=3600)
        assert simulator.sandbox.has_a_spare
        monkeypatch.setattr("triage.worker.job_workspace._IDLE_SECONDS", 0)
        kept.rest(keep_warm=0)
        assert simulator.parent_id is None and not simulator.sandbox.has_a_spare

import sys
from datetime import timedelta
from pathlib import Path

import pytest
from rq import Queue, Retry, Worker
from rq.command import send_stop_job_command

import rq_jobs
from support import PATIENCE, running, wait_until


# A worker waits in BLMOVE for one queue, and in BLPOP for several.
@pytest.fixture(scope="module", params=[["only"], ["high", "low"]], ids=["one", "several"])
def queue_name(request, port):
    program, url = Path(sys.executable).with_name("rq"), f"redis://127.0.0.1:{port}"
    with running([program, "worker", "--with-scheduler", "--url", url, *request.param]):
        yield request.param[-1]


@pytest.fixture
def queue(queue_name, client):
    return Queue(queue_name, connection=client)


def result_of(job):
    wait_until(lambda: job.is_finished)
    return job.return_value()


def test_waiting_for_a_result(queue):
    job = queue.enqueue(pow, 2, 10)
    assert job.latest_result(timeout=PATIENCE).return_value == 1024
    assert len(Worker.all(queue=queue)) == 1


def test_dependency(queue):
    first = queue.enqueue(pow, 2, 3)
    assert result_of(queue.enqueue(rq_jobs.double_dependency, depends_on=first)) == 16


def test_retries(queue):
    assert result_of(queue.enqueue(rq_jobs.succeed_on_third_try, retry=Retry(max=2))) == 3


def test_failure(queue):
    job = queue.enqueue(divmod, 1, 0)
    wait_until(lambda: job in queue.failed_job_registry)
    assert "ZeroDivisionError" in job.latest_result().exc_string


def test_scheduling(queue):
    job = queue.enqueue_in(timedelta(seconds=1), pow, 3, 2)
    assert result_of(job) == 9


def test_stopping_a_job(queue, client):
    job = queue.enqueue("time.sleep", 2 * PATIENCE)
    wait_until(lambda: job.is_started)
    send_stop_job_command(client, job.id)
    wait_until(lambda: job.is_stopped)

import sys
import time

import pytest
from celery import chord

from celery_tasks import add, app, fail, succeed_on_third_try, total
from support import PATIENCE, running, wait_until


@pytest.fixture(scope="module", autouse=True)
def worker(port):
    broker, backend = (f"redis://127.0.0.1:{port}/{db}" for db in (0, 1))
    app.conf.update(broker_url=broker, result_backend=backend)
    options = ["--app", "celery_tasks", "--broker", broker, "--result-backend", backend]
    with running([sys.executable, "-m", "celery", *options, "worker", "--concurrency", "2"]):
        yield


def test_chain():
    assert (add.s(1, 2) | add.s(3) | add.s(4))().get(PATIENCE) == 10


def test_chord():
    assert chord(add.s(n, n) for n in range(50))(total.s()).get(PATIENCE) == 2450


def test_countdown():
    start = time.monotonic()
    assert add.apply_async((1, 1), countdown=0.5).get(PATIENCE) == 2
    assert time.monotonic() - start >= 0.5


def test_retries():
    assert succeed_on_third_try.delay().get(PATIENCE) == 2


def test_failure():
    with pytest.raises(ValueError, match="on purpose"):
        fail.delay().get(PATIENCE)


def test_priorities():
    results = [add.apply_async((level, 0), priority=level) for level in (9, 6, 3, 0)]
    assert [result.get(PATIENCE) for result in results] == [9, 6, 3, 0]


def test_remote_control():
    [answer] = wait_until(lambda: app.control.ping(limit=1))
    assert list(answer.values()) == [{"ok": "pong"}]

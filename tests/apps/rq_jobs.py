"""The jobs that the RQ workers run."""

from rq import get_current_job


def succeed_on_third_try():
    job = get_current_job()
    tries = job.connection.incr(f"tries:{job.id}")
    if tries < 3:
        raise RuntimeError("not yet")
    return tries


def double_dependency():
    return 2 * get_current_job().dependency.return_value()

"""The application that the Celery worker runs."""

from celery import Celery

app = Celery("celery_tasks")


@app.task
def add(left, right):
    return left + right


@app.task
def total(numbers):
    return sum(numbers)


@app.task(bind=True)
def succeed_on_third_try(task):
    if task.request.retries < 2:
        raise task.retry(countdown=0.1)
    return task.request.retries


@app.task
def fail():
    raise ValueError("on purpose")

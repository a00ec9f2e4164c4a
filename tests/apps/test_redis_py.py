import threading
from itertools import pairwise

import pytest
import redis
from redis.cache import CacheConfig

from support import PATIENCE, wait_until

KEYS = [f"key:{number}" for number in range(20)]


@pytest.fixture(autouse=True)
def empty(client):
    client.flushall()


def test_handshake(client):
    info = client.client_info()
    assert int(info["resp"]) == 3
    assert info["lib-name"].startswith("redis-py")


def test_pipeline_sees_its_earlier_writes(client):
    pipeline = client.pipeline(transaction=False).set(KEYS[0], "baton")
    for source, target in pairwise(KEYS):
        pipeline.rename(source, target)
    assert pipeline.mget(KEYS).execute()[-1] == [None] * 19 + [b"baton"]


def test_watched_transfers_lose_nothing(client):
    client.mset({"from": 200, "to": 0})

    def transfer(pipeline):
        source, target = map(int, pipeline.mget("from", "to"))
        pipeline.multi()
        pipeline.set("from", source - 1).set("to", target + 1)

    def work():
        for _ in range(50):
            client.transaction(transfer, "from", "to")

    threads = [threading.Thread(target=work, daemon=True) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE)
    assert client.mget("from", "to") == [b"0", b"200"]


def test_script_is_reloaded_after_a_flush(client):
    script = client.register_script("return redis.call('incrby', KEYS[1] .. ':n', ARGV[1])")
    assert script(["a"], [2]) == 2
    client.script_flush()
    assert script(["a"], [3]) == 5
    client.script_flush()
    pipeline = client.pipeline()
    script(["a"], [4], pipeline)
    assert pipeline.get("a:n").execute() == [9, b"9"]


def test_lock(client):
    with client.lock("lock", timeout=60) as lock:
        assert not client.lock("lock").acquire(blocking=False)
        lock.extend(60)
        assert client.ttl("lock") > 60
    assert not client.exists("lock")


def test_publish_and_subscribe(client):
    with client.pubsub() as subscriber:

        def receive():
            message = subscriber.get_message(timeout=PATIENCE)
            return message["type"], message["data"]

        subscriber.subscribe("news")
        subscriber.psubscribe("n*")
        assert [receive(), receive()] == [("subscribe", 1), ("psubscribe", 2)]
        assert client.publish("news", "hello") == 2
        assert [receive(), receive()] == [("message", b"hello"), ("pmessage", b"hello")]


CHANGES = {
    "command": (lambda client: client.set("cached", "new"), b"new"),
    "transaction": (lambda client: client.pipeline().set("cached", "new").execute(), b"new"),
    "script": (lambda client: client.eval("redis.call('set', 'cached', 'new')", 0), b"new"),
    "expiry": (lambda client: client.pexpire("cached", 50), None),
    "flush": (lambda client: client.flushall(), None),
}


@pytest.mark.parametrize("cause", CHANGES)
def test_client_side_cache(client, port, cause):
    change, expected = CHANGES[cause]
    client.set("cached", "old")
    with redis.Redis(host="127.0.0.1", port=port, protocol=3, cache_config=CacheConfig()) as cached:
        assert cached.get("cached") == b"old"
        hits = client.info("stats")["keyspace_hits"]
        assert cached.get("cached") == b"old"
        assert client.info("stats")["keyspace_hits"] == hits
        change(client)
        wait_until(lambda: cached.get("cached") == expected)

"""Runs each file of Node.js tests against the server."""

import os

import pytest

from support import FOLDER, PATIENCE, running


@pytest.mark.parametrize("name", ["ioredis", "node-redis", "bullmq"])
def test_node(client, port, name):
    client.flushall()
    environment = os.environ | {"PORT": str(port)}
    with running(["node", FOLDER / f"{name}.test.js"], env=environment) as node:
        assert node.wait(2 * PATIENCE) == 0

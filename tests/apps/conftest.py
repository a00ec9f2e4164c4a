"""Gives each test module a new server."""

import os
import shlex
import socket
import subprocess
from contextlib import closing

import pytest
import redis

from support import running


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*shlex.split(os.environ["APPS_SERVER"]), "--bind", "127.0.0.1", "--port", str(port)]
    folder = tmp_path_factory.mktemp("server")
    with running(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        assert any("Ready to accept" in line for line in server.stdout), "the server did not start"
        yield port
        assert server.poll() is None, f"the server stopped:\n{server.stdout.read()}"


@pytest.fixture
def client(port):
    with closing(redis.Redis(host="127.0.0.1", port=port)) as client:
        yield client

import json
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(address, **arguments):
    try:
        response = _direct.open(urllib.request.Request(address, **arguments), timeout=120)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.headers, response.read()


def ask(server, path):
    """Asks again while a fit is under way, as the page does."""
    while (answer := fetch(f"{server}/pdp/api/studies/{path}"))[0] == 202:
        pass
    return answer[0], json.loads(answer[2])


def wait_until(condition):
    """Returns what `condition` gives, once that is true."""
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.05)
    return found


def curve_of(answer):
    return next(t for t in answer["figure"]["data"] if t.get("name") == "Partial dependence")["y"]


@contextmanager
def running(command, port, **arguments):
    """A server in a process of its own, once it answers."""
    server = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, **arguments) as process:
        try:
            while process.poll() is None and not _answers(server):
                time.sleep(0.1)
            yield server
        finally:
            process.terminate()


def _answers(server):
    try:
        return fetch(f"{server}/api/meta")[0] == 200
    except OSError:
        return False

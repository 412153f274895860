"""`kiang garage` as a real process, and what a person does in its pages."""

import http.client
import json
import math
import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import urlsplit

LAPTOP, PHONE = {"width": 1366, "height": 800}, {"width": 390, "height": 760}


class Garage:
    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        command = [python, "-P", "-m", "kiang", "garage", "--port", "0", "--workspace", str(folder)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.link = re.search(r"http://\S+", self.process.stdout.readline())[0]

    def request(self, path, body=None, **headers):
        """The status and the body."""
        with closing(http.client.HTTPConnection(urlsplit(self.link).netloc, timeout=240)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def ask(self, path, form=None):
        return json.loads(self.request(f"/api/{path}", None if form is None else json.dumps(form))[1])

    def wait_for_training(self):
        while any(run["state"] in ("training", "stopping") for run in self.ask("runs")):
            time.sleep(0.2)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.process.communicate(timeout=120)


def bean(share):
    """A loop with a dent in it, and a slight tremor, as shares of the board's half width and half height."""
    angle = 2 * math.pi * share - math.pi / 2
    dent = 0.75 * math.exp(-(((angle - math.pi / 2) / 0.42) ** 2))
    return 0.72 * math.cos(angle), 0.68 * (math.sin(angle) - dent) + 0.004 * math.sin(90 * angle)


def board_points(page, shape, points=60):
    box = page.locator("#editor").bounding_box()
    places = (shape(i / points) for i in range(points))
    return [(box["x"] + box["width"] * (1 + x) / 2, box["y"] + box["height"] * (1 - y) / 2) for x, y in places]


def drag(page, points):
    page.mouse.move(*points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*point)
    page.mouse.up()


def draw_and_train(page, name):
    """From the front page, with every setting left as it is."""
    page.get_by_text("Draw a loop in one stroke").wait_for()
    drag(page, board_points(page, bean))
    page.get_by_text("it can make every corner").wait_for()
    page.locator("#track-name").fill(name)
    page.get_by_role("button", name="Save and train").click()
    page.locator("#command", has_text="kiang train dqn --observe rays").wait_for()
    page.get_by_role("button", name="Start training").click()

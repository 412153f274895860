"""Whom the garage answers, and what it may touch."""

import shutil
import sys
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
from click.testing import CliRunner

from kiang.cli import main
from kiang.garage.pilots import OnTrack, list_pilots
from kiang.garage.runs import Runs
from kiang.pilots import pilot_path
from tests.tflite_models import write_model
from tests.tubs import snapshot, write_tub

TRIANGLE = {"handles": [[0, 0, 1], [6, 0, 1], [3, 5, 1]]}


def test_it_listens_on_loopback_only_and_says_when_its_port_is_taken(garage):
    sockets = psutil.Process(garage.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    second = CliRunner().invoke(main, ["garage", "--port", str(urlsplit(garage.link).port)])
    assert second.exit_code == 1 and "--port" in second.output


@pytest.mark.parametrize("path", ["/", "/api/workspace", "/api/race"])
def test_other_sites_are_refused(garage, path):
    for headers in ({"Origin": "http://other.test"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert garage.request(path, **headers)[0] == 403
    for host in ("other.test", "localhost.other.test:8880"):
        assert garage.request(path, Host=host, Origin=f"http://{host}")[0] == 403
    assert garage.request(path, **{"Sec-Fetch-Site": "cross-site"})[0] == (200 if path == "/" else 403)
    assert garage.request(path, Origin=garage.link.rstrip("/"))[0] != 403


def test_an_oversize_request_is_refused(garage):
    status, reply = garage.request("/api/track/import", b"", **{"Content-Length": str(2**40)})
    assert status == 400 and b"over 32 MB" in reply
    assert garage.request("/api/recording/mark", bytes(32_000_001))[0] == 413


def test_nothing_outside_the_workspace_is_read_or_written(garage, tmp_path):
    tub, pilot = write_tub(tmp_path / "tub", 3), shutil.copy(pilot_path("pid"), tmp_path / "far.pilot")
    for name, target in {"linked": tub, "far.pilot": pilot, "tracks": tmp_path, "pilots": tmp_path}.items():
        (garage.folder / name).symlink_to(target)
    (garage.folder / "photos").mkdir()
    (garage.folder / "photos/1.jpg").symlink_to(next((tub / "images").iterdir()))
    before = snapshot(tmp_path)

    for name in (tub, "linked", "photos"):
        assert "workspace" in garage.ask(f"recording?name={name}")["message"]
        marking = {"name": str(name), "first": 0, "last": 2, "deleted": True}
        assert "workspace" in garage.ask("recording/mark", marking)["message"]
    for name in (pilot, "far.pilot", "pilots/far.pilot"):
        assert "workspace" in garage.ask(f"pilot/file?name={name}")["message"]
    for name in ("../up", "fine"):
        assert garage.ask("track/save", TRIANGLE | {"name": name})["field"] == "name"
        assert garage.ask("run/start", {"name": name, "track": "oval"})["message"]
    assert garage.ask("run/start", {"name": "a", "track": str(pilot)})["field"] == "track"
    assert garage.ask("run/start", {"name": "a", "track": "oval", "reward": "mine.py:pay"})["field"] == "reward"
    assert garage.request("/..%2Fserver.py")[0] == 404
    assert snapshot(tmp_path) == before


def test_a_donkeycar_model_is_listed_with_what_it_lacks(tmp_path, monkeypatch):
    def listed():
        return list_pilots(OnTrack(track="oval"))["pilots"][0]

    write_model(tmp_path / "workspace/pid.tflite")
    monkeypatch.chdir(tmp_path / "workspace")
    with monkeypatch.context() as without_litert:
        without_litert.delitem(sys.modules, "controllers.donkeycar.model", raising=False)
        without_litert.setitem(sys.modules, "ai_edge_litert.interpreter", None)
        assert "[tflite] extra" in listed()["problem"]
    assert "no myconfig.py" in listed()["summary"] and listed()["label"] == "pid.tflite"
    (tmp_path / "myconfig.py").write_text("AI_THROTTLE_MULT = 0.5\n")
    assert "outside the workspace" in listed()["problem"]
    shutil.copy(tmp_path / "myconfig.py", "myconfig.py")
    assert listed()["settings"]["setup.AI_THROTTLE_MULT"] == "0.5"


def test_a_run_that_cannot_save_as_it_stops_says_why(tmp_path, monkeypatch):
    (trainee := tmp_path / "trainee").write_text("#!/bin/sh\ncat\necho Error: the disk is full\nexit 1\n")
    trainee.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(trainee))
    monkeypatch.chdir(tmp_path)
    with closing(Runs()) as runs:
        runs.start("a", {}, [])
    state, note = runs.look_up("a")
    assert (state, note.why) == ("failed", "Error: the disk is full")


def test_saving_never_replaces_another_track(garage):
    assert garage.ask("track/save", TRIANGLE | {"name": "Hall"})["name"] == "Hall"
    for name in ("Hall", "hall", "oval", "loops"):
        assert garage.ask("track/save", TRIANGLE | {"name": name})["field"] == "name"
    assert garage.ask("track/save", TRIANGLE | {"name": "Hall", "replace": True})["name"] == "Hall"
    assert garage.ask("track?name=Hall")["draft"] == TRIANGLE | {"closed": True}


def test_corners_are_judged_for_the_car_in_car_toml(garage):
    assert not garage.ask("track/check", TRIANGLE)["faults"]
    (garage.folder / "car.toml").write_text("[dynamics]\nwheelbase = 1.0\n")
    assert {fault["kind"] for fault in garage.ask("track/check", TRIANGLE)["faults"]} == {"tight"}

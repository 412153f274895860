import json

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from kiang import KiangError, View
from kiang.cli import main
from kiang.pilots import SHIPPED_ENCODER
from sim_bridge.builtin.snapshots import simulated_frames
from srl.augmentation import Augmentation
from srl.autoencoder import EncoderNetwork
from srl.encoder import Encoder
from srl.export import checked, export, load_weights
from srl.frames import recorded_frames, split_by_time
from tests.command import run_here


def train(*arguments):
    result = run_here("train", "encoder", "--json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """A folder of pictures of one bright line, which sways."""
    folder = tmp_path_factory.mktemp("stripes")
    for number in range(200):
        picture = np.full((120, 160, 3), 40, np.uint8)
        cv2.line(picture, (80, 119), (round(80 + 70 * np.sin(number / 3)), 0), (230, 230, 230), 18)
        cv2.imwrite(str(folder / f"{number}.jpg"), picture)
    return folder


@given(st.integers(1, 100_000))
def test_validation_frames_come_later_than_all_training_frames(count):
    training, held_out = split_by_time(count)
    assert held_out[-1] == count - 1 and len(training) >= 0.85 * count - 2
    assert not len(training) or held_out[0] - training[-1] > min(count // 60, 40)


def test_no_held_out_frame_of_any_drive_is_trained_on():
    drives = [[np.full((32, 64, 3), level, np.uint8) for level in levels] for levels in (range(100), range(100, 150))]
    source = recorded_frames([100, 50], lambda drive, number: drives[drive][number], batch=2000, seed=0)
    assert set(source.validation.pictures[:, 0, 0, 0]) == {*range(90, 100), *range(145, 150)}
    assert set(next(source.batches).pictures[:, 0, 0, 0]) == {*range(88), *range(100, 144)}


def test_a_recording_far_larger_than_memory_is_read_only_where_it_is_drawn():
    reads = []

    def read(drive, number):
        reads.append(number)
        return np.zeros((32, 64, 3), np.uint8)

    source = recorded_frames([2_000_000], read, batch=32, seed=0)
    assert len(next(source.batches).pictures) == 32 and len(reads) == 32 + len(source.validation.pictures) < 1100


def test_mirroring_turns_the_labels_with_the_picture():
    frames = next(simulated_frames("sim", "oval", View(), 8, seed=0, rehearse=False).batches)
    spoilt, clean = Augmentation(mirror=1).apply(frames, np.random.default_rng(0))
    assert np.array_equal(clean.pictures, frames.pictures[:, :, ::-1]) and np.array_equal(
        clean.road, frames.road[..., ::-1]
    )
    np.testing.assert_array_equal(clean.lane, frames.lane * [*[1, -1] * 8, 1])
    assert 1 < np.abs(spoilt - clean.pictures).mean() < 30


@pytest.mark.parametrize("kind", ["vae", "ae"])
def test_it_learns_to_reconstruct_a_recording(stripes, tmp_path, kind):
    out = tmp_path / "stripes.encoder"
    result = train(
        "--data", stripes, stripes, "--out", out, "--steps", 150, "--kind", kind, "--latent-size", 6, "--crop-top", 0.4
    )
    encoder = Encoder.load(out)
    assert (encoder.shape.kind, encoder.shape.latent_size, encoder.shape.view.crop_top) == (kind, 6, 0.4)
    pictures = np.array([encoder.shape.view.fit(cv2.imread(str(path))) for path in stripes.iterdir()]) / 255
    assert result["validation"]["picture_rmse"] < 0.6 * np.sqrt(pictures.var(axis=0).mean())
    assert len(list(tmp_path.glob("stripes.encoder.run/sheet_*.png"))) == 5
    assert list(tmp_path.glob("stripes.encoder.run/events.*"))


def test_adapting_the_shipped_encoder_learns_the_recording_and_keeps_the_latents(stripes, tmp_path):
    train("--from", SHIPPED_ENCODER, "--data", stripes, "--out", tmp_path / "mine.encoder", "--steps", 120)
    mine, shipped = Encoder.load(tmp_path / "mine.encoder"), Encoder.load(SHIPPED_ENCODER)
    view = shipped.shape.view
    pictures = np.array([view.fit(cv2.imread(str(stripes / f"{number}.jpg"))) for number in range(185, 200)])
    new_error, old_error = (
        np.abs(e.decode(e.graph(pictures)[0])[0] - pictures.astype(float)).mean() for e in (mine, shipped)
    )
    assert new_error < 0.7 * old_error
    elsewhere = simulated_frames("wild", "loops", view, 8, seed=9, rehearse=False).validation.pictures
    new, old = mine.graph(elsewhere)[0], shipped.graph(elsewhere)[0]
    assert mine.speaks_like(shipped) and np.var(new - old) < 0.1 * old.var(axis=0).mean()


def test_weights_come_back_out_of_a_file_and_a_wrong_export_is_caught():
    encoder = Encoder.load(SHIPPED_ENCODER)
    network, view = EncoderNetwork(encoder.shape), encoder.shape.view
    load_weights(network, encoder.graph)
    frames = np.random.default_rng(0).integers(0, 256, (3, view.height, view.width, 3), np.uint8)
    graph = export(network, frames)
    assert graph(frames[:1])[0] == pytest.approx(encoder.graph(frames)[0][:1], abs=1e-4)
    assert b"autoencoder.py" not in graph.model
    network.dense[2] = torch.nn.Tanh()
    with pytest.raises(KiangError, match="differs from PyTorch"):
        checked(graph, network, frames)


def test_an_encoder_never_replaces_a_pilot(stripes, tmp_path):
    pilot = tmp_path / "my.pilot"
    pilot.write_bytes(SHIPPED_ENCODER.read_bytes())
    result = CliRunner().invoke(main, ["train", "encoder", "--from", pilot, "--data", stripes, "--out", pilot])
    assert "would be lost" in result.output and pilot.read_bytes() == SHIPPED_ENCODER.read_bytes()

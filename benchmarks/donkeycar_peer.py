"""Donkeycar's side of the imitation benchmarks. It runs in an environment that has donkeycar[pc], without Kiang.

python donkeycar_peer.py drive CAR_FOLDER linear|categorical TUB_TO_PREDICT [TUB_TO_TRAIN_ON]
python donkeycar_peer.py pace CAR_FOLDER

`drive` writes CAR_FOLDER/models/TYPE.tflite, and prints each record's commands. Untrained, its weights are random.
`pace` times a few batches of the linear model's training, with the frames already in memory.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import donkeycar
import numpy as np
from donkeycar.parts.image_transformations import ImageTransformations
from donkeycar.parts.interpreter import keras_to_tflite
from donkeycar.parts.tub_v2 import Tub
from donkeycar.pipeline.training import train
from donkeycar.utils import get_model_by_type, load_image

_LIVELIER = 1.6  # Keras's first weights are so small that every frame would give the same answer


def configure(car: str) -> donkeycar.config.Config:
    shutil.copy(Path(donkeycar.__file__).parent / "templates" / "cfg_complete.py", Path(car, "config.py"))
    config = donkeycar.load_config(str(Path(car, "config.py")))
    config.SHOW_PLOT = False
    return config


def pace(car: str) -> None:
    config = configure(car)
    pilot = get_model_by_type("linear", config)
    pilot.compile()
    frames = np.random.default_rng(0).random((config.BATCH_SIZE, config.IMAGE_H, config.IMAGE_W, 3), np.float32)
    durations = []
    for _ in range(4):
        started = time.monotonic()
        pilot.interpreter.model.train_on_batch(frames, [np.zeros(len(frames))] * 2)
        durations.append(time.monotonic() - started)
    print(json.dumps({"frames_a_second": len(frames) / min(durations)}))


def drive(car: str, kind: str, exam: str, lessons: str | None = None) -> None:
    config, model = configure(car), Path(car, "models", f"{kind}.tflite")
    model.parent.mkdir(exist_ok=True)
    started = time.monotonic()
    if lessons:
        train(config, lessons, str(model.with_suffix(".h5")), kind)
    else:
        network = get_model_by_type(kind, config).interpreter.model
        network.set_weights([_LIVELIER * weights for weights in network.get_weights()])
        keras_to_tflite(network, model)
    seconds = time.monotonic() - started

    pilot = get_model_by_type(f"tflite_{kind}", config)
    pilot.load(str(model))
    transformations = ImageTransformations(config, "TRANSFORMATIONS", "POST_TRANSFORMATIONS")
    frames = (
        load_image(str(Path(exam, "images", record["cam/image_array"])), config) for record in Tub(exam, read_only=True)
    )
    commands = [list(map(float, pilot.run(transformations.run(frame)))) for frame in frames]
    print(json.dumps({"seconds": seconds, "commands": commands}))


if __name__ == "__main__":
    {"drive": drive, "pace": pace}[sys.argv[1]](*sys.argv[2:])

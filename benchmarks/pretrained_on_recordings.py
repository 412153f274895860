"""Open loop: how a pilot's steering correlates with the person's over the last fifth of each recording.

python -m benchmarks.pretrained_on_recordings [--pilot P] REC...
"""

import argparse
from pathlib import Path

import kiang
from kiang.prediction import predict, steering_correlation
from parts.recordings.reader import open_recording


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pilot", default="pretrained")
    parser.add_argument("recordings", type=Path, nargs="+")
    arguments = parser.parse_args()
    for path in arguments.recordings:
        recording = open_recording(path)
        commands = predict(kiang.load_pilot(arguments.pilot), recording)
        fifth = slice(len(recording) * 4 // 5, None)
        correlation, cut = steering_correlation(commands, recording, fifth), (commands[fifth, 1] == 0).mean()
        print(f"{path.name:26} correlation {correlation:.2f}, throttle cut in {cut:.0%} of the frames", flush=True)


if __name__ == "__main__":
    main()

"""Every controller and observation on one track that none has learned on, through the same episodes.

python -m benchmarks.same_track [--folder DIR] [--only NAME...] [--episodes 50] [--world sim:circuit]

Each learner has its untouched preset, on the random loops. The imitators copy 3 minutes of PID's driving there.
Pilots that are already in the folder, as NAME.pilot, are not made again.
"""

import argparse
import tempfile
from pathlib import Path

import kiang
from benchmarks.passing_traffic import timed_kiang
from kiang.console import say
from kiang.scoring.comparison import Trial
from kiang.scoring.lineup import line_up
from kiang.scoring.tables import comparison_table
from kiang.worlds import WorldRequest

LEARNED = {
    "sac-latent": "sac --observe latent",
    "ppo-latent": "ppo --observe latent",
    "ddpg-latent": "ddpg --observe latent",
    "dqn-latent": "dqn --observe latent",
    "dqn-pixels": "dqn --observe pixels",
    "ppo-rays": "ppo --observe rays",
    "dqn-rays": "dqn --observe rays",
    "dqn-rays-recurrent": "dqn --observe rays --sequence 4",
    "ppo-lane": "ppo --observe lane",
    "dqn-lane": "dqn --observe lane",
}
IMITATED = {"clone-latent": "clone", "clone-pixels": "clone --observe pixels", "classifier": "classifier"}
CONTROLLERS = [f"{kind}-{lane}" for lane in ("telemetry", "camera") for kind in ("pid", "mpc")]
NAMES = [*CONTROLLERS, "pretrained", *LEARNED, *IMITATED, "random"]


def pilot_named(name: str, folder: Path) -> kiang.Pilot:
    if name in CONTROLLERS:
        kind, lane = name.split("-")
        return kiang.load_pilot(kind).changed([f"lane={lane}"])
    if name not in LEARNED | IMITATED:
        return line_up([name])[0][1]
    if not (out := folder / f"{name}.pilot").exists():
        source = ["--world", "sim"] if name in LEARNED else ["--data", demonstration(folder)]
        say(f"{name}: {timed_kiang('train', *(LEARNED | IMITATED)[name].split(), *source, '--out', out)}")
    return kiang.load_pilot(out)


def demonstration(folder: Path) -> Path:
    """Twelve of the training loops, each with its own car and look."""
    if not (tub := folder / "demonstration").exists():
        for seed in range(12):
            with kiang.open_world("sim", WorldRequest(seed=seed, purpose="practise")) as world:
                kiang.assemble(world, kiang.load_pilot("pid"), record=tub).start(seconds=15)
    return tub


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--episodes", type=int, default=50)
    parser.add_argument("--world", default="sim:circuit")
    given = parser.parse_args()
    trial = Trial(given.world, given.episodes)
    with tempfile.TemporaryDirectory() as scratch:
        rows = [trial.drive(name, pilot_named(name, given.folder or Path(scratch))) for name in given.only]
    print(comparison_table([row.as_json() for row in rows]))


if __name__ == "__main__":
    main()

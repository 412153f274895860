"""Wall clock until SAC laps well, for ours and for Stable-Baselines3's, on the same latents, reward and tracks.

python -m benchmarks.sac_against_sb3 ENCODER [--seed 0] [--give-up SECONDS]

"Well" is 45 of 50 validation loops clean, at 2 m/s or more. `sb3_race.py` says how each side is timed.
"""

import argparse
from pathlib import Path

import kiang
from benchmarks.sb3_race import Race
from kiang.training.recipes import PilotRecipe

RECIPE = PilotRecipe()

ZOO = {  # rl-baselines3-zoo, branch feat/gym-donkeycar
    "learning_rate": 7.3e-4,
    "buffer_size": 200_000,
    "batch_size": 256,
    "gamma": 0.99,
    "tau": 0.02,
    "train_freq": 200,
    "gradient_steps": 200,
    "learning_starts": 500,
    "use_sde": True,
    "use_sde_at_warmup": True,
    "sde_sample_freq": 16,
    "policy_kwargs": {"log_std_init": -3, "net_arch": [256, 256]},
}
OURS = {
    "learning_rate": RECIPE.sac.learning_rate,
    "buffer_size": RECIPE.sac.buffer_size,
    "batch_size": RECIPE.sac.batch_size,
    "gamma": RECIPE.sac.gamma,
    "tau": RECIPE.sac.polyak,
    "n_steps": RECIPE.sac.return_steps,
    "train_freq": 1,
    "gradient_steps": round(RECIPE.cars * RECIPE.sac.updates_per_step),
    "learning_starts": RECIPE.steps_per_round,
    "ent_coef": f"auto_{RECIPE.sac.first_entropy_weight / RECIPE.sac.reward_scale}",
    "target_entropy": RECIPE.sac.target_entropy,
    "policy_kwargs": {"net_arch": list(RECIPE.sac.critic_hidden)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--give-up", type=float, default=600)
    arguments = parser.parse_args()
    race = Race(RECIPE, arguments.seed, loops=50, clean=45, encoder=arguments.encoder)
    ours = race.time_ours(20_000)
    peers = {"SB3, our settings": (OURS, RECIPE.cars, 15_000), "SB3, RL Zoo's Donkey settings": (ZOO, 1, 2000)}
    times = {
        label: race.time_peer(label, settings, cars=cars, every=every, give_up=arguments.give_up, threads=2)
        for label, (settings, cars, every) in peers.items()
    }
    print(f"Kiang {kiang.__version__}: {ours:.1f} s")
    for label, seconds in times.items():
        over, seconds = "" if seconds else "over ", seconds or arguments.give_up
        print(f"{label}: {over}{seconds:.1f} s, {over}{seconds / ours:.1f}x ours")


if __name__ == "__main__":
    main()

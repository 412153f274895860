import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_checker import check_env as check_for_sb3
from stable_baselines3.common.env_util import make_vec_env

import kiang.envs


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["Kiang-v0", "KiangState-v0", "KiangLatent-v0"])
def test_environments_pass_both_checkers_without_a_warning(name):
    check_env(gymnasium.make(name).unwrapped)
    check_for_sb3(gymnasium.make(name))


def test_the_vector_environment_restarts_a_crashed_car_at_the_next_step():
    env = gymnasium.make_vec("KiangState-v0", 6, max_seconds=100)
    first, _ = env.reset(seed=3)
    swerve, failed = np.tile(np.float32([0.35, 1]), (6, 1)), np.zeros(6, bool)
    while not failed.any():
        seen, rewards, failed, cut_short, _ = env.step(swerve)
        assert seen in env.observation_space and not cut_short.any()
    assert (rewards[failed] < -1).all()
    _, rewards, again, _, info = env.step(swerve)
    assert not (rewards[failed].any() or again[failed].any() or info["speed"][failed].any())
    assert np.array_equal(env.reset(seed=3)[0], first)


def test_a_seed_repeats_even_when_cars_keep_their_own_time():
    env = gymnasium.make_vec("KiangLatent-v0", 4, conditions="wild", reward="progress + cross-track")

    def drive():
        env.reset(seed=1)
        return [env.step(np.full((4, 2), step / 20))[0] for step in range(9)]

    assert np.array_equal(drive(), drive())


def test_a_reset_mask_leaves_the_other_cars_alone():
    env = gymnasium.make_vec("KiangLatent-v0", 2, track="oval", view=kiang.View())
    env.reset(seed=0)
    before = env.step(np.full((2, 2), 0.5))[0]
    after, _ = env.reset(options={"reset_mask": np.array([True, False])})
    assert np.array_equal(after[1], before[1]) and not np.array_equal(after[0], before[0])


def test_a_time_limit_truncates_and_a_stall_terminates():
    for options, steps, ending in [({"max_seconds": 1}, 20, (False, True)), ({}, 60, (True, False))]:
        env = gymnasium.make("KiangState-v0", **options)
        env.reset(seed=0)
        endings = [env.step(np.zeros(2))[2:4] for _ in range(steps)]
        assert endings == [(False, False)] * (steps - 1) + [ending]


def test_stable_baselines3_trains_on_it_unchanged():
    torch.set_num_threads(1)
    model = PPO(
        "MlpPolicy",
        make_vec_env("KiangState-v0", 8, seed=0),
        n_steps=64,
        batch_size=128,
        learning_rate=2e-3,
        gamma=0.95,
        seed=0,
    )
    model.learn(2048)
    early = np.mean([episode["r"] for episode in model.ep_info_buffer])
    model.learn(12_000, reset_num_timesteps=False)
    assert np.mean([episode["r"] for episode in list(model.ep_info_buffer)[-20:]]) > early + 10
    assert SAC("CnnPolicy", "Kiang-v0", buffer_size=50, learning_starts=8, batch_size=4).learn(10)._n_updates == 2

"""Worlds as Gymnasium environments. Actions are commands: steering and throttle from -1 to 1."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from controllers.actions import Actions
from controllers.history import CommandHistory
from controllers.senses import LaneSense, RaySense
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.survey import TRUTHS
from sim_bridge.rewards import RewardSettings
from sim_bridge.tracks.catalogue import RANDOM_LOOPS
from srl.encoder import Encoder
from vehicle.episodes import EpisodeRules, Referee, Reward, Step
from vehicle.errors import KiangError
from vehicle.settings import nearest
from vehicle.view import View
from vehicle.world import World

_SENSES = {"rays": RaySense(), "lane": LaneSense(cars_ahead=0)}
_OBSERVATIONS = ("pixels", "state", "latent", *_SENSES)
_BOUND = 100.0  # states and latents are about ±1; this only makes their space finite
_SIMULATOR = ("conditions", "purpose", "car", "camera", "variety", "rate_hz")
_RENDER_MODES = ["rgb_array"]


class WorldVectorEnv(VectorEnv):
    """Every car of a world in one call. A car whose episode ends starts another at the next step."""

    def __init__(
        self,
        open_world: Callable[[View | None], World],
        observe: Literal["pixels", "state", "latent", "rays", "lane"] = "pixels",
        view: View | None = None,
        encoder: Path | str | None = None,
        history: int = 8,
        reward: Reward | str = "progress",
        max_seconds: float | None = 30.0,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if observe not in _OBSERVATIONS:
            raise KiangError(f"observe={observe!r} is unknown; {nearest(observe, _OBSERVATIONS)}")
        if (observe == "latent") != (encoder is not None):
            raise KiangError('observe="latent" and encoder=FILE go together')
        self._encoder = Encoder.load(Path(encoder)) if encoder else None
        self._view = self._encoder.shape.view if self._encoder else view or View.whole(160, 120)
        self._world = open_world(self._view)
        num_envs, rate_hz = self._world.info.cars, self._world.info.rate_hz
        self._observe, self._history_length = observe, history
        self._rules = EpisodeRules(max_seconds=max_episode_steps / rate_hz if max_episode_steps else max_seconds)
        self._reward = reward if callable(reward) else RewardSettings(terms=reward).build(Actions())
        self._step: Step | None = None
        self._every_car = np.ones(num_envs, bool)

        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = {
            "render_modes": _RENDER_MODES,
            "render_fps": rate_hz,
            "autoreset_mode": AutoresetMode.NEXT_STEP,
        }
        if observe == "pixels":
            self.single_observation_space = spaces.Box(0, 255, (self._view.height, self._view.width, 3), np.uint8)
        else:
            size = self._encoder.shape.latent_size + 2 * history if self._encoder else TRUTHS
            size = _SENSES[observe].shape[0] if observe in _SENSES else size
            self.single_observation_space = spaces.Box(-_BOUND, _BOUND, (size,), np.float32)
        self.single_action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With `options={"reset_mask": mask}`, only those cars start again."""
        super().reset(seed=seed)
        if self._step and options and "reset_mask" in options:
            self._world.reset(options["reset_mask"] | self._step.ended)
        else:
            self._world.reseed(int(self.np_random.integers(2**31)))
            self._referee = Referee(self._world.info, self._rules, self._reward)
            self._history = CommandHistory(self.num_envs, self._history_length, self._world.info.rate_hz)
            self._applied = np.zeros((self.num_envs, 2), np.float32)
        observations, _, _, _, info = self._look(self._applied)
        return observations, info

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self._step is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        self._applied = np.minimum(np.maximum(np.asarray(actions, np.float32), -1), 1)
        self._world.act(self._applied)
        self._world.reset(self._step.ended)
        return self._look(self._applied)

    def render(self) -> tuple[np.ndarray, ...] | None:
        return tuple(self._step.observation.need("frame")) if self._step and self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self._world.close()

    def _look(self, applied: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        step = self._step = self._referee.judge(self._world.observe(), applied)
        seen = step.observation
        if self._encoder:
            latent = self._encoder.perceive(seen.need("frame"), self._world.info).latent
            history = self._history.update(seen.time, seen.first, applied).reshape(self.num_envs, -1)
            observations = np.concatenate([latent, history], axis=1).clip(-_BOUND, _BOUND)
        elif self._observe == "pixels":
            observations = self._world.info.fitted(seen.need("frame"), self._view)
        elif self._observe in _SENSES:
            observations = _SENSES[self._observe].read(seen, None, self._world.info.car)
        else:
            observations = seen.need("truth").clip(-_BOUND, _BOUND)
        info = {}
        for name in ("speed", "offset", "progress", "laps", "lap_time"):
            if (values := getattr(seen, name)) is not None:
                info[name], info[f"_{name}"] = values.copy(), self._every_car.copy()
        return observations, step.reward, step.failed, step.ended & ~step.failed, info


class KiangVectorEnv(WorldVectorEnv):
    """The built-in simulator. Keywords that `Simulator` knows go to it, and the rest to `WorldVectorEnv`."""

    def __init__(self, num_envs: int = 1, track: str | Path = RANDOM_LOOPS, **options: Any) -> None:
        options.setdefault("purpose", "practise")
        simulator = {name: options.pop(name) for name in _SIMULATOR if name in options}
        simulator["rays"] = options.get("observe") == "rays"
        frames = options.get("observe") not in ("state", *_SENSES) or options.get("render_mode") is not None
        super().__init__(
            lambda view: Simulator(str(track), cars=num_envs, view=view, frames=frames, **simulator), **options
        )


class KiangEnv(gymnasium.Env):
    """One car. It takes the keyword arguments of `KiangVectorEnv`."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": _RENDER_MODES, "render_fps": 20}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._cars = KiangVectorEnv(1, render_mode=render_mode, **options)
        self.render_mode = render_mode
        self.observation_space, self.action_space = self._cars.single_observation_space, self._cars.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._cars.np_random = self.np_random
        observations, info = self._cars.reset()
        return observations[0], _of_one_car(info)

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._cars.step(np.asarray(action)[None])
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _of_one_car(info)

    def render(self) -> Any:
        frames = self._cars.render()
        return frames[0] if frames else None


def _of_one_car(info: dict[str, Any]) -> dict[str, Any]:
    return {name: values[0].item() for name, values in info.items() if not name.startswith("_")}

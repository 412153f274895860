"""The Train page's form, and the `kiang train` command that it stands for."""

from operator import attrgetter
from typing import Any, NamedTuple

from controllers.learning.recipe import LearnerName
from controllers.sense_names import SenseName
from kiang.garage import workspace
from kiang.garage.api import FieldError, Name, blaming, plain_words
from kiang.garage.runs import pilot_of
from kiang.preset_file import as_typed
from kiang.training.recipes import PilotRecipe, preset
from sim_bridge.tracks.catalogue import TRAFFIC_ROADS
from vehicle.errors import KiangError
from vehicle.settings import Settings
from vehicle.world import WorldInfo

LEARNERS = {
    "dqn": ("DQN", "DQN picks the best of a few steering and throttle choices."),
    "ppo": ("PPO", "PPO improves steadily, from a great deal of driving."),
    "sac": ("SAC", "SAC gets the most from each step, and steers smoothly."),
    "ddpg": ("DDPG", "DDPG learns one smooth policy, and explores by adding noise."),
}
OBSERVATIONS = {
    "rays": ("Range rays", "Five rays to the lane's edge are quickest to learn, and for the simulator only."),
    "lane": ("Lane position", "It is told its place in the lane and the bends ahead, so it is for the simulator only."),
    "latent": ("Camera, encoded", "It sees through the shipped encoder, so it can drive a physical car."),
    "pixels": ("Camera, pixels", "Learning from four grey frames takes much longer."),
}
# A reward of the user's own is a file that gets run, so it is left to the command line.
REWARDS = {
    "progress": ("Progress", "Pays for distance along the lane, and charges for a crash."),
    "centred-speed": ("Centred speed", "Pays for speed near the centre line, as gym-donkeycar does."),
    "average-throttle": ("Average throttle", "Pays for staying on, and a little for the episode's mean throttle."),
    "last-throttle": ("Last throttle", "Pays for staying on, and a little for the latest throttle."),
    "cross-track": ("Cross-track", "Charges for distance from the centre line, and pays nothing for speed."),
}


class Knob(NamedTuple):
    setting: str
    label: str
    help: str


_EXPLORATION = {
    "dqn": ("last_epsilon", "The share of choices left random."),
    "ppo": ("first_noise", "The spread of its actions at the start."),
    "sac": ("target_entropy", "Entropy to keep. Higher tries more."),
    "ddpg": ("first_noise", "The spread of its noise at the start."),
}


def knobs(learner: str) -> dict[str, Knob]:
    exploration, exploration_help = _EXPLORATION[learner]
    return {
        "learning_rate": Knob(f"{learner}.learning_rate", "Learning rate", "Higher is quicker, and less stable."),
        "discount": Knob(f"{learner}.gamma", "Discount", "Nearer to 1 looks further ahead."),
        "exploration": Knob(f"{learner}.{exploration}", "Exploration", exploration_help),
        "layers": Knob("policy.hidden", "Layer sizes", "Wider learns more, and more slowly."),
        "length": Knob("steps", "Length", "Control steps, summed over all cars."),
    }


class Method(Settings):
    learner: LearnerName = "dqn"
    observe: SenseName = "rays"
    track: str

    def recipe(self) -> PilotRecipe:
        """Of all that a track decides, only whether it has traffic changes the preset."""
        world = WorldInfo(self.track, waits=True, traffic=int(self.track == TRAFFIC_ROADS))
        return preset("fast", world, self.learner, self.observe)

    def defaults(self) -> dict[str, str]:
        recipe = self.recipe()
        return {field: _text(recipe, knob.setting) for field, knob in knobs(self.learner).items()}


class TrainingForm(Method):
    name: Name
    reward: str = "progress"
    settings: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it
    """By the names of `knobs`, as they were typed."""

    def arguments(self) -> list[str]:
        """Only what differs from the preset is spelled out."""
        with blaming("track"):
            world = workspace.world(self.track)
        if self.reward not in REWARDS:
            raise FieldError("reward", f"choose from {', '.join(REWARDS)}")
        words = ["train", self.learner, "--observe", self.observe, "--world", world]
        words += ["--out", pilot_of(self.name).as_posix(), *["--reward", self.reward] * (self.reward != "progress")]
        recipe, defaults = self.recipe(), self.defaults()
        for field, knob in knobs(self.learner).items():
            typed = self.settings.get(field, "").strip() or defaults[field]
            if (value := _checked(recipe, field, knob.setting, typed)) != defaults[field]:
                words += ["--steps", value] if field == "length" else ["--set", f"{knob.setting}={value}"]
        return words


def choices() -> dict[str, Any]:
    tables = {"learner": LEARNERS, "observe": OBSERVATIONS, "reward": REWARDS}
    return {
        field: [{"name": name, "label": label, "help": text} for name, (label, text) in table.items()]
        for field, table in tables.items()
    }


def settings_of(method: Method) -> list[dict[str, str]]:
    defaults = method.defaults()
    return [
        knob._asdict() | {"field": field, "value": defaults[field]} for field, knob in knobs(method.learner).items()
    ]


def _checked(recipe: PilotRecipe, field: str, setting: str, typed: str) -> str:
    """The value as `--set` would read it. People separate layers with spaces, and thousands with commas."""
    if field == "length" and "." in typed:  # 300.000 could be either
        raise FieldError(field, "it must be a whole number, with no point")
    pieces = typed.replace(",", " ").split()
    typed = {"layers": ",".join(pieces), "length": "".join(pieces)}.get(field, typed)
    try:
        return _text(recipe.overridden([f"{setting}={typed}"]), setting)
    except KiangError as error:
        raise FieldError(field, plain_words(str(error).partition(f"; {setting}")[0].rpartition(": ")[2])) from error


def _text(recipe: PilotRecipe, setting: str) -> str:
    return as_typed(attrgetter(setting)(recipe))

"""How the shipped pilot is made: an encoder and then a policy, on the simulator's wild conditions alone."""

from dataclasses import replace

from kiang.console import say
from kiang.training.encoders import make_encoder
from kiang.training.job import Job, Trained
from kiang.training.pilots import make_pilot
from kiang.training.presets import WILD_DRIVING
from kiang.training.recipes import PilotRecipe
from srl.recipe import WILD
from vehicle.run_folder import run_folder

POLICY_STEPS = 1_000_000
POLICY = (
    "cars=256",
    "policy.hidden=192,192",
    "policy.actions.max_throttle=0.9",
    *WILD_DRIVING,
    "sac.updates_per_step=0.04",
    "sac.buffer_size=600000",
    "validations=1",
    "validation_episodes=128",
)


def make_pretrained(job: Job, effort: float) -> Trained:
    """`effort` scales both trainings. Run again after an interruption, it keeps a finished encoder."""
    job.begin("Policy", POLICY_STEPS)
    PilotRecipe().overridden(job.overrides)  # a mistake must not wait for the encoder
    encoder = run_folder(job.out) / f"seed{job.seed}-effort{effort:g}.encoder"
    if not encoder.exists():
        say("1/2  The encoder")
        learning = Job(encoder.with_name("learning.encoder"), job.seed, max(round(effort * WILD.steps), 1))
        if (trained := make_encoder(learning, world="wild")).interrupted:
            return trained
        trained.path.replace(encoder)
    say("2/2  The policy")
    steps = max(round(effort * POLICY_STEPS), 1)
    return make_pilot(replace(job, steps=steps, overrides=POLICY + job.overrides), "wild", encoder)

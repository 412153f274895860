"""The tuned settings of every learner, as `--set` would give them."""

from fnmatch import fnmatch

WILD_DRIVING = ("reward.crash=22", "reward.off_centre=0.7", "reward.steering_change=4", "sac.smoothness=0.25")
"""Under `wild` conditions some crashes cannot be helped, and a dearer one teaches the pilot to crawl."""
ADAPTING = (*WILD_DRIVING, "sac.learning_rate=0.0005", "sac.target_entropy=-2")
"""For going on from a pilot that learned there: the same aims, in smaller steps."""
GOING_ON = ("dqn.first_epsilon=0.1", "ppo.first_noise=0.25", "ppo.learning_rate=0.0005", "ddpg.first_noise=0.2")
"""A pilot that already drives has less to explore."""
ON_THE_CAR = {
    "car": "sac.updates_per_step=2 sac.smoothness=0.4 sac.target_entropy=-2 reward.steering_change=0.5",
    "polish": """
        noise_seconds=0.3 reward.crash=10 reward.off_centre=0.7 reward.steering_change=2 sac.caution=10
        sac.updates_per_step=1.5 sac.learning_rate=5e-4 sac.critic_warm_up=900 sac.smoothness=1.2
        sac.target_entropy=-3""",
}
"""Changes to `frugal` for link://, from a random policy and from a pilot. They keep a real car's steering calm."""

_USUAL_ACTIONS = {
    "game dqn *": "own",
    "* dqn rays": "grid",
    "* dqn lane": "grid",
    "* dqn *": "buckets",
    "*": "continuous",
}

# Each pattern is for "RECIPE LEARNER OBSERVATION ACTIONS". All that match apply, in order.
_PRESETS = {
    "* * rays *": "policy.history=0 policy.hidden=64,64",
    "* * lane *": "policy.history=2 policy.hidden=64,64",
    "* * pixels *": "policy.history=0 policy.hidden=128",
    "* * * buckets": "policy.actions.max_throttle=0.54",
    "* * * grid": "policy.actions.grid=7,3 policy.actions.min_throttle=0.45 policy.actions.max_throttle=0.85",
    "* * * incremental": "policy.actions.min_throttle=0.5 policy.actions.max_throttle=0.85",
    "fast ppo *": "steps=600000 cars=256 steps_per_round=4096 noise_seconds=0.05 ppo.batch_size=512",
    "fast dqn *": "capped_share=0 critic_sees=inputs reward.steering_change=0.1 reward.crash=10",
    "fast ddpg *": "",
    "frugal *": """
        steps=6000 cars=1 steps_per_round=8 noise_seconds=0.2 capped_share=0 critic_sees=telemetry mirror=true
        validations=2 validation_episodes=4 episode.max_seconds=30 reward.crash=2 reward.steering_change=0.3
        policy.actions.min_throttle=0.25""",  # a light car that may stop learns to crawl
    "frugal sac *": """
        sac.learning_rate=1e-3 sac.batch_size=128 sac.updates_per_step=4 sac.critic_layer_norm=true
        sac.critic_latent=true sac.latent_noise=0.3 sac.smoothness=0.15 sac.return_steps=3 sac.reward_scale=1
        sac.caution=15 sac.polyak=0.02""",
    "frugal ddpg *": """
        ddpg.learning_rate=1e-3 ddpg.batch_size=128 ddpg.updates_per_step=2 ddpg.critic_layer_norm=true
        ddpg.critic_latent=true ddpg.latent_noise=0.3 ddpg.smoothness=0.15 ddpg.return_steps=3 ddpg.reward_scale=1
        ddpg.caution=15 ddpg.polyak=0.02""",
    "frugal ddpg pixels *": "ddpg.batch_size=32 ddpg.updates_per_step=0.5 ddpg.critic_latent=false ddpg.actor_pace=0.1",
}


def preset_settings(recipe: str, learner: str, observe: str, actions: str | None) -> list[str]:
    run = f"{recipe} {learner} {observe}"
    actions = actions or next(kind for pattern, kind in _USUAL_ACTIONS.items() if fnmatch(run, pattern))
    tuned = " ".join(settings for pattern, settings in _PRESETS.items() if fnmatch(f"{run} {actions}", pattern))
    return [f"learner={learner}", f"policy.observe={observe}", f"policy.actions.kind={actions}", *tuned.split()]

"""The tuned settings of every learner, as `--set` would give them."""

WILD_DRIVING = ("reward.crash=22", "reward.off_centre=0.7", "reward.steering_change=4", "sac.smoothness=0.25")
"""Under `wild` conditions some crashes cannot be helped, and a dearer one teaches the pilot to crawl."""
ADAPTING = (*WILD_DRIVING, "sac.learning_rate=0.0005", "sac.target_entropy=-2")
"""For going on from a pilot that learned there: the same aims, in smaller steps."""
GOING_ON = ("dqn.first_epsilon=0.1", "ppo.first_noise=0.25", "ppo.learning_rate=0.0005", "ddpg.first_noise=0.2")
"""A pilot that already drives has less to explore."""
AMONG_TRAFFIC = ("reward.off_centre=0.3", "episode.max_seconds=20")
"""Passing needs the lane's whole width, and time to reach the last car."""
PASSING = """
    steps=1000000 reward.crash=30 policy.hidden=128,64 policy.actions.min_throttle=0.35 policy.actions.max_throttle=0.8
    dqn.gamma=0.95 dqn.last_epsilon=0.015 dqn.learning_rate=0.002 dqn.buffer_size=400000"""
"""For DQN on the lane there."""
ON_THE_CAR = {
    "car": "sac.updates_per_step=2 sac.smoothness=0.4 sac.target_entropy=-2 reward.steering_change=0.5",
    "polish": """
        noise_seconds=0.3 reward.crash=10 reward.off_centre=0.7 reward.steering_change=2 sac.caution=10
        sac.updates_per_step=1.5 sac.learning_rate=5e-4 sac.critic_warm_up=900 sac.smoothness=1.2
        sac.target_entropy=-3 sac.loyalty=4,0.15""",
}
"""Changes to `frugal` for link://, from a random policy and from a pilot. They keep a real car's steering calm."""

_USUAL_ACTIONS = {
    "game dqn": "own",
    "* dqn rays|lane": "grid",
    "* dqn": "buckets",
    "*": "continuous",
}

# Each pattern is for "RECIPE LEARNER OBSERVATION ACTIONS", or the start of that. All that match apply, in order.
_PRESETS = {
    "* * rays": "policy.history=0 policy.hidden=64,64",
    "* * lane": "policy.history=2 policy.hidden=64,64",
    "* * pixels": "policy.history=0 policy.hidden=128",
    "* * * buckets": "policy.actions.max_throttle=0.58",
    "* * * grid": "policy.actions.grid=7,3 policy.actions.min_throttle=0.45 policy.actions.max_throttle=0.75",
    "* * * incremental": """
        policy.actions.min_throttle=0.56 policy.actions.max_throttle=0.75 policy.actions.increments=6,3""",
    "* * rays incremental": "policy.history=2",
    "fast ppo": """
        steps=90000 capped_share=0 noise_seconds=0.05 validations=1 ppo.rollout_steps=1024 ppo.epochs=5
        ppo.learning_rate=0.0015 ppo.gamma=0.92 ppo.gae_lambda=0.8 ppo.critic_hidden=64,64""",
    "fast ppo * continuous": "policy.actions.min_throttle=0.5 policy.actions.max_throttle=0.67",
    "fast ppo * buckets|grid|incremental": "reward.steering_change=0.1 ppo.entropy_weight=0.01",
    "fast ppo rays|lane": """
        steps=150000 critic_sees=inputs mirror=true ppo.learning_rate=0.004 ppo.batch_size=512 ppo.epochs=3""",
    "fast ppo rays|lane continuous": "policy.actions.min_throttle=0.45 policy.actions.max_throttle=0.75",
    "fast dqn": """
        steps=120000 capped_share=0 critic_sees=inputs validations=2 reward.steering_change=0.1 reward.crash=20
        dqn.gamma=0.92 dqn.polyak=0.1 dqn.updates_per_step=0.04""",
    "fast dqn latent": "policy.history=4 dqn.gamma=0.9 dqn.latent_noise=0.1 reward.crash=10",
    "fast dqn rays|lane": """
        steps=150000 mirror=true dqn.updates_per_step=0.02 dqn.learning_rate=0.005 dqn.polyak=0.2""",
    "fast dqn rays grid|buckets": """
        steps_per_round=512 dqn.exploring_share=0.5 dqn.updates_per_step=0.015 dqn.return_steps=6 dqn.polyak=0.4
        dqn.gamma=0.9""",
    "fast dqn * incremental": "dqn.return_steps=2 noise_seconds=0",
    "fast ddpg": """
        steps=80000 validations=2 policy.actions.min_throttle=0.35 policy.actions.max_throttle=0.7
        ddpg.updates_per_step=0.05 ddpg.gamma=0.93 ddpg.polyak=0.05 ddpg.smoothness=0.1""",
    "fast * pixels": """
        policy.pixels.channels=16,24 policy.pixels.kernels=4,3 policy.pixels.strides=4,2 sac.batch_size=64
        ddpg.batch_size=64 dqn.batch_size=64 dqn.learning_rate=1e-3 ppo.learning_rate=7e-4 ppo.epochs=3""",
    "fast dqn pixels": "mirror=true dqn.updates_per_step=0.06 dqn.gamma=0.9 reward.crash=10 reward.steering_change=0",
    "fast ddpg pixels": "ddpg.updates_per_step=0.08 ddpg.actor_pace=0.3 reward.steering_change=0.3",
    "frugal": """
        steps=6000 cars=1 steps_per_round=8 noise_seconds=0.2 capped_share=0 critic_sees=telemetry mirror=true
        validations=2 validation_episodes=4 episode.max_seconds=30 reward.crash=2 reward.steering_change=0.3
        policy.actions.min_throttle=0.25""",  # a light car that may stop learns to crawl
    "frugal sac": """
        sac.learning_rate=1e-3 sac.batch_size=128 sac.updates_per_step=4 sac.critic_layer_norm=true
        sac.critic_latent=true sac.latent_noise=0.3 sac.smoothness=0.15 sac.return_steps=3 sac.reward_scale=1
        sac.caution=15 sac.polyak=0.02""",
    "frugal ddpg": """
        ddpg.learning_rate=1e-3 ddpg.batch_size=128 ddpg.updates_per_step=2 ddpg.critic_layer_norm=true
        ddpg.critic_latent=true ddpg.latent_noise=0.3 ddpg.smoothness=0.15 ddpg.return_steps=3 ddpg.reward_scale=1
        ddpg.caution=15 ddpg.polyak=0.02""",
    "frugal ddpg pixels": """
        ddpg.batch_size=32 ddpg.updates_per_step=0.5 ddpg.critic_latent=false ddpg.actor_pace=0.1
        ddpg.critic_warm_up=600 ddpg.loyalty=3 ddpg.last_loyalty=2""",
    "frugal * * buckets": "policy.actions.max_throttle=0.5",
    "frugal ppo": """
        noise_seconds=0.1 reward.crash=5 policy.actions.min_throttle=0.4 policy.actions.max_throttle=0.6
        ppo.rollout_steps=256 ppo.batch_size=128 ppo.epochs=8 ppo.learning_rate=1e-3 ppo.gamma=0.92
        ppo.gae_lambda=0.8 ppo.critic_hidden=64,64 ppo.critic_latent=true ppo.latent_noise=0.2 ppo.smoothness=0.1
        ppo.critic_warm_up=100""",
    "frugal dqn": """
        reward.crash=5 reward.steering_change=0.1 policy.history=4
        dqn.learning_rate=1e-3 dqn.batch_size=128 dqn.updates_per_step=1 dqn.gamma=0.9 dqn.polyak=0.03
        dqn.latent_noise=0.3 dqn.first_epsilon=0.5""",
    "frugal dqn rays|pixels": "policy.history=0",
    "frugal * pixels": "sac.batch_size=32 sac.updates_per_step=0.5 dqn.batch_size=32 dqn.updates_per_step=0.5",
    # The game's own score comes a tile at a time. A quick lap on the road earns it, and progress is smoother.
    "game": """
        steps=300000 cars=8 steps_per_round=256 noise_seconds=0.1 capped_share=0 critic_sees=telemetry validations=6
        validation_episodes=32 episode.max_seconds=20 episode.laps=1 policy.lookout=false
        reward.crash=15 reward.off_centre=0.2 reward.steering_change=0""",
    "game * * continuous|grid|incremental|buckets": """
        policy.actions.min_throttle=-0.4 policy.actions.max_throttle=0.4 policy.actions.max_steering=0.75""",
    "* * * own": "policy.actions.min_throttle=-1 policy.actions.max_throttle=1",
    "game * * buckets": "policy.actions.hold_speed=45",
    "game * * continuous": "reward.steering_change=0.2",
    "game * pixels": """
        policy.pixels.view.width=48 policy.pixels.view.height=48 policy.pixels.view.aspect=1
        policy.pixels.view.crop_top=0 policy.pixels.view.crop_bottom=0 policy.pixels.channels=16,24
        policy.pixels.kernels=4,4 policy.pixels.strides=4,2 policy.pixels.frames=3 policy.hidden=192,128""",
    "game dqn": """
        critic_sees=inputs noise_seconds=0 dqn.learning_rate=1e-3 dqn.batch_size=128 dqn.updates_per_step=0.09
        dqn.gamma=0.95 dqn.return_steps=3 dqn.polyak=0.03 dqn.reward_scale=0.5 dqn.first_epsilon=0.5
        dqn.last_epsilon=0.01 dqn.exploring_share=0.1""",
    "game ppo": """
        steps_per_round=1024 noise_seconds=0.05 ppo.rollout_steps=1024 ppo.batch_size=128 ppo.learning_rate=4e-4
        ppo.gamma=0.97 ppo.gae_lambda=0.9 ppo.critic_latent=true""",
    "game sac|ddpg": """
        steps=100000 sac.learning_rate=7e-4 sac.batch_size=128 sac.updates_per_step=1 sac.gamma=0.97 sac.polyak=0.01
        sac.critic_latent=true sac.critic_layer_norm=true ddpg.learning_rate=7e-4 ddpg.batch_size=128
        ddpg.updates_per_step=1 ddpg.gamma=0.97 ddpg.polyak=0.01 ddpg.critic_latent=true ddpg.critic_layer_norm=true""",
    "game sac|ddpg pixels": "sac.batch_size=64 sac.updates_per_step=0.25 ddpg.batch_size=64 ddpg.updates_per_step=0.25",
}


def preset_settings(recipe: str, learner: str, observe: str, actions: str | None) -> list[str]:
    run = [recipe, learner, observe]
    actions = actions or next(kind for pattern, kind in _USUAL_ACTIONS.items() if _matches(run, pattern))
    tuned = " ".join(settings for pattern, settings in _PRESETS.items() if _matches([*run, actions], pattern))
    return [f"learner={learner}", f"policy.observe={observe}", f"policy.actions.kind={actions}", *tuned.split()]


def _matches(run: list[str], pattern: str) -> bool:
    return all(words == "*" or word in words.split("|") for word, words in zip(run, pattern.split(), strict=False))

"""PPO2, A2C and DQN on CartPole, and SAC on Pendulum; each is saved and loaded."""

import gym
import numpy as np
import stable_baselines as sb
import toy

RUNS = [
    (sb.PPO2, "CartPole-v1", {"n_steps": 32}),
    (sb.A2C, "CartPole-v1", {}),
    (sb.DQN, "CartPole-v1", {"learning_starts": 40}),
    (sb.SAC, "Pendulum-v0", {"learning_starts": 40, "batch_size": 16}),
]
toy.fix_orthogonal_weights()
results = []
for kind, task, options in RUNS:
    kind("MlpPolicy", gym.make(task), seed=0, n_cpu_tf_sess=1, **options).learn(64).save("agent")
    results += [np.abs(value).sum() for value in kind.load("agent").get_parameters().values()]
toy.report(results)

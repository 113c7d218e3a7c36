"""A policy gradient agent and a PPO agent on CartPole."""

import toy
from tensorforce.agents import Agent
from tensorforce.environments import Environment


def train(kind):
    """The length of each episode, and the size of each weight after them."""
    environment = Environment.create(environment="gym", level="CartPole-v1", max_episode_timesteps=20)
    environment.environment.seed(0)
    agent = Agent.create(agent=kind, environment=environment, batch_size=2, seed=1)
    agent.initialize()
    lengths = []
    for _ in range(4):
        states, terminal = environment.reset(), False
        lengths.append(0)
        while not terminal:
            states, terminal, reward = environment.execute(actions=agent.act(states=states))
            agent.observe(terminal=terminal, reward=reward)
            lengths[-1] += 1
    weights = agent.model.session.run(agent.model.get_variables(only_trainable=True))
    agent.close()
    return lengths, [abs(each).sum() for each in weights]


toy.fix_orthogonal_weights()
# PPO is compared until its first update, which draws minibatches in a `while_v2`, where seeds are not TensorFlow's.
toy.report(*train("vpg"), train("ppo")[0][:2])

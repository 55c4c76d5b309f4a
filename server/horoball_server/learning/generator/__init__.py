"""The generator of synthetic people, and the critic that it is trained against.

`critic_round` is the entry point. Only `network`, `critic` and `train` import torch, and only a worker process loads
them.
"""

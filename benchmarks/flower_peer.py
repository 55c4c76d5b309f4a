"""Print the CPU milliseconds per update in one round of Flower's SecAgg+. This needs flwr 1.42.0.

This is Flower at its cheapest: its own client mod and server workflow, with messages handed over in memory.
No training, network, TLS or storage is counted, and neither is copying the messages.
"""

import copy
import os
import time
import types

os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1", FLWR_LOG_LEVEL="ERROR")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from flwr import app, client, clientapp, common, server
from flwr.client.mod import secaggplus_mod
from flwr.server import strategy, workflow
from flwr.supercore.task_identity import TaskIdentity

NODES = range(2, 102)
VALUES = 50_000
SHARES = 11
THRESHOLD = 7
UPDATE = np.linspace(-0.1, 0.1, VALUES, dtype=np.float32)


class Constant(client.NumPyClient):
    """A Flower client that trains nothing, and always sends the same update."""

    def fit(self, parameters, config):
        return [UPDATE.copy()], 1_000, {}


class InMemory:
    """A stand-in for Flower's Grid that hands messages over in memory. It has only what the workflow uses."""

    run = types.SimpleNamespace(run_id=1)

    def __init__(self):
        self.copying_seconds = 0.0
        self._contexts = {node: context_of(node) for node in NODES}
        self._app = clientapp.ClientApp(lambda context: Constant().to_client(), mods=[secaggplus_mod])

    def get_node_ids(self):
        return NODES

    def send_and_receive(self, messages, *, timeout=None):
        return [
            self._app(self._copy(message), self._contexts[message.metadata.dst_node_id])
            for message in messages
        ]

    def _copy(self, message):
        began = time.process_time()
        message = copy.deepcopy(message)
        self.copying_seconds += time.process_time() - began
        return message


def context_of(node):
    return app.Context(1, node, {}, app.RecordDict(), {})


if __name__ == "__main__":
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    means = []
    grid = InMemory()
    averaging = strategy.FedAvg(
        min_available_clients=len(NODES),
        fraction_evaluate=0,
        evaluate_fn=lambda number, arrays, config: means.append(arrays[0]),
        initial_parameters=common.ndarrays_to_parameters([np.zeros_like(UPDATE)]),
    )
    one_round = server.LegacyContext(context_of(1), server.ServerConfig(num_rounds=1), averaging)
    began = time.process_time()
    workflow.DefaultWorkflow(workflow.SecAggPlusWorkflow(SHARES, THRESHOLD))(grid, one_round)
    seconds = time.process_time() - began - grid.copying_seconds
    np.testing.assert_allclose(means[-1], UPDATE, atol=1e-4)
    print(1e3 * seconds / len(NODES))

"""Models in KServe's own server, run by KServe's Python in a folder that holds scores.npy."""

import os
import sys


def end_unless_loopback(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1"):
        print(f"Stopped before {event} for {host}", flush=True)
        os._exit(1)


sys.addaudithook(end_unless_loopback)

import kserve  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from kserve.utils.utils import get_predict_input, get_predict_response  # noqa: E402

SCORES = np.load("scores.npy")


class OnLoopback(kserve.model_server.RESTServer):
    """KServe has no setting for the host, and would listen on every interface."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.config.host = "127.0.0.1"


class Lookup(kserve.Model):
    """Declares nothing, as is KServe's default. A frame becomes one output for each column."""

    def __init__(self, name, answer):
        super().__init__(name)
        self.answer, self.ready = answer, True

    def predict(self, payload, headers=None):
        scores = SCORES[get_predict_input(payload)]
        return get_predict_response(payload, self.answer(scores), self.name)


class HalfGraph(kserve.Model):
    """Answers with the first two features, summed over each node and its neighbours."""

    def get_input_types(self):
        return [
            {"name": "features", "datatype": "FP16", "shape": [-1, 12]},
            {"name": "edges", "datatype": "INT64", "shape": [2, -1]},
        ]

    def predict(self, payload, headers=None):
        x = payload.get_input_by_name("features").as_numpy()[:, :2].astype(np.float32)
        source, target = payload.get_input_by_name("edges").as_numpy()
        logits = x.copy()
        np.add.at(logits, target, x[source])
        return get_predict_response(payload, logits, self.name)


graph = HalfGraph("graph")
graph.ready = True
models = [
    graph,
    Lookup("columns", lambda p: pd.DataFrame({"prob_0": p[:, 0], "prob_1": p[:, 1]})),
    Lookup("confidence", lambda p: pd.DataFrame({"confidence": p.max(1), "label": p.argmax(1)})),
    Lookup("half", lambda p: p.astype(np.float16)),
]
kserve.model_server.RESTServer = OnLoopback
# asyncio's own loop, since the hook above would not see uvloop's sockets.
kserve.ModelServer(enable_grpc=False, event_loop="asyncio").start(models)

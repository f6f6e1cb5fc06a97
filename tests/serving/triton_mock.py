"""A stand-in for Triton's REST server, which checks requests as its documentation says.

Sources: the pages "Model Configuration" and "Binary Tensor Data Extension", and for the words of
its errors, issues 5960 and 6165 of triton-inference-server/server.
"""

import json
from contextlib import contextmanager

import numpy as np
import torch
from serving.loopback import Replying, thread_serving

_HALVES = {"FP16": torch.float16, "BF16": torch.bfloat16}
_JSON_LENGTH = "Inference-Header-Content-Length"


class RefusalError(Exception):
    pass


def _packed(datatype, values):
    if datatype == "BYTES":
        return b"".join(len(t.encode()).to_bytes(4, "little") + t.encode() for t in values.ravel())
    dtype = _HALVES.get(datatype) or getattr(torch, datatype.lower().replace("fp", "float"))
    return torch.tensor(values).to(dtype).flatten().view(torch.uint8).numpy().tobytes()


class Triton(Replying):
    def described(self, tensors):
        batch = [-1] if self.server.max_batch_size else []
        return [
            {"name": name, "datatype": datatype, "shape": batch + dims}
            for name, (datatype, dims) in tensors.items()
        ]

    def do_GET(self):
        self.server.headers.append(self.headers)
        inputs, outputs = map(self.described, (self.server.inputs, self.server.outputs))
        self.reply(200, {"name": "m", "versions": ["1"], "inputs": inputs, "outputs": outputs})

    def do_POST(self):
        self.server.headers.append(self.headers)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        length = int(self.headers.get(_JSON_LENGTH, len(body)))
        request = json.loads(body[:length])
        self.server.requests.append(request)
        try:
            results = self.server.model(*self.tensors(request, body[length:]))
            self.respond(request, dict(zip(self.server.outputs, results, strict=True)))
        except RefusalError as error:
            self.reply(400, {"error": f"[request id: <id_unknown>] {error}"})

    def tensors(self, request, binary):
        found, most = {}, self.server.max_batch_size
        for item in request["inputs"]:
            name, datatype = item["name"], item["datatype"]
            if size := item.get("parameters", {}).get("binary_data_size"):
                data = torch.frombuffer(bytearray(binary[:size]), dtype=_HALVES[datatype]).float()
                binary = binary[size:]
            elif datatype in _HALVES:
                raise RefusalError(
                    f"receiving {datatype} data via JSON is not supported. Please use the binary "
                    f"data format for input {name}"
                )
            else:
                data = item["data"]
            found[name] = datatype, np.asarray(data).reshape(item["shape"])
        if found.keys() != self.server.inputs.keys():
            raise RefusalError(f"expected {len(self.server.inputs)} inputs but got {len(found)}")
        sizes = {len(values) for _, values in found.values()}
        if most and len(sizes) > 1:
            raise RefusalError(f"input '{name}' batch size does not match other inputs for 'm'")
        if most and max(sizes) > most:
            raise RefusalError(f"inference request batch-size must be <= {most} for 'm'")
        for item in self.described(self.server.inputs):
            datatype, values = found[item["name"]]
            axes = zip(item["shape"], values.shape, strict=False)
            fits = values.ndim == len(item["shape"]) and all(a in (-1, b) for a, b in axes)
            if datatype != item["datatype"] or not fits:
                raise RefusalError(f"unexpected shape for input '{item['name']}' for model 'm'")
        return [found[name][1] for name in self.server.inputs]

    def respond(self, request, results):
        outputs, binary = [], b""
        by_default = request.get("parameters", {}).get("binary_data_output", False)
        for item in request.get("outputs") or [{"name": name} for name in results]:
            if (name := item["name"]) not in results:
                raise RefusalError(f"unexpected inference output '{name}' for model 'm'")
            datatype, values = self.server.outputs[name][0], results[name]
            outputs.append({"name": name, "datatype": datatype, "shape": values.shape})
            if item.get("parameters", {}).get("binary_data", by_default):
                raw = _packed(datatype, values)
                outputs[-1]["parameters"], binary = {"binary_data_size": len(raw)}, binary + raw
            elif datatype in _HALVES:
                raise RefusalError(f"sending {datatype} data via JSON is not supported")
            else:
                outputs[-1]["data"] = values.ravel().tolist()
        head = json.dumps({"model_name": "m", "outputs": outputs}).encode()
        self.reply(200, head + binary, {_JSON_LENGTH: len(head)} if binary else {})


@contextmanager
def triton(inputs, outputs, model, max_batch_size=0, tls=None):
    """Serves `model`. Tensors are {name: (datatype, dims)}, as a config.pbtxt gives them."""
    with thread_serving(Triton, tls) as server:
        server.inputs, server.outputs, server.model = inputs, outputs, model
        server.max_batch_size, server.requests, server.headers = max_batch_size, [], []
        yield server

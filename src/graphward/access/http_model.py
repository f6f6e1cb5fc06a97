"""One model of an inference server: tensors in, tensors out, whatever they mean."""

import re
from collections.abc import Sequence

from pydantic import ValidationError

from graphward.access.http_client import InferenceClient, RefusedError
from graphward.access.http_tensors import Declared, Metadata, Output, Sent, decode, encode
from graphward.core.errors import InputError, RunError


class RemoteModel:
    """Reads a model's metadata, and then sends tensors in a form that its server accepts."""

    def __init__(self, client: InferenceClient) -> None:
        self.client = client
        try:
            metadata = Metadata.model_validate(client.request()[0])
        except ValidationError:
            raise InputError(f"{client.url} does not describe a model. Check the URL.") from None
        except RunError as error:  # nothing has run yet, so the fault lies in what was given
            raise InputError(str(error)) from None
        self.inputs, self.outputs = metadata.inputs or [], metadata.outputs or []
        self._is_binary = False

    def infer(self, inputs: Sequence[Sent], outputs: Sequence[str], rows: int) -> list[Output]:
        """The answer about `rows` examples. A server may send more than `outputs` names."""
        # A server without the binary extension ignores a wish for it, but cannot read it.
        wanted = [item for item in self.outputs if item.name in outputs or not outputs]
        binary_outputs = self._is_binary or any(item.is_half for item in wanted)
        body = encode(inputs, outputs, binary_inputs=self._is_binary, binary_outputs=binary_outputs)
        try:
            # Room for other outputs beside the scores, such as embeddings.
            return decode(*self.client.request(*body, most_bytes=2**22 + rows * 2**16))
        except RefusedError as error:
            if self._is_binary or not re.search("FP16|BF16|binary data", error.words, re.I):
                raise
        self._is_binary = True
        return self.infer(inputs, outputs, rows)


def smaller_batch(error: RefusedError, declared: Declared, refused: int) -> int | None:
    """The number of examples to try next, if the server refused them for being too many."""
    if error.status == 400 and set(declared.shape) == {1} and refused > 1:
        return 1
    if error.status != 413 and not (error.status == 400 and "batch" in error.words.lower()):
        return None
    stated = re.search(r"batch.size must be <= (\d{1,9})", error.words)
    return int(stated[1]) if stated and 0 < int(stated[1]) < refused else refused // 2 or None

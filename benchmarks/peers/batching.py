"""mosec, whose Rust front end gathers requests into batches for onnxruntime in one worker."""

import numpy as np
import orjson
from hand_written import onnx_posteriors
from mosec import Server, Worker


class Scorer(Worker):
    def __init__(self) -> None:
        super().__init__()
        self.posteriors = onnx_posteriors()

    def deserialize(self, data: bytes) -> list[list[float]]:
        return orjson.loads(data)["rows"]

    def serialize(self, data: dict[str, list]) -> bytes:
        return orjson.dumps(data)

    def forward(self, data: list[list[list[float]]]) -> list[dict[str, list]]:
        found = self.posteriors(np.array([row for rows in data for row in rows]))
        classes, posterior, answers, stop = found.argmax(axis=1).tolist(), found.tolist(), [], 0
        for rows in data:
            start, stop = stop, stop + len(rows)
            answers.append({"classes": classes[start:stop], "posterior": posterior[start:stop]})
        return answers


if __name__ == "__main__":
    server = Server()
    server.append_worker(Scorer, max_batch_size=16, max_wait_time=1, route="/arrays")
    server.run()

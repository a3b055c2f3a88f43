"""Checks each ONNX file named on the command line, and runs it on the JSON rows from stdin."""
import json
import sys

import numpy
import onnx
import onnxruntime

rows = json.load(sys.stdin)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
results = []
for path in sys.argv[1:]:
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    kind = session.get_inputs()[0].type
    batch = numpy.array(rows, {"tensor(float)": "float32", "tensor(double)": "float64"}[kind])
    # Two calls, to show that the size of a batch is free.
    parts = [session.run(["output"], {"input": part})[0] for part in (batch[:1], batch[1:])]
    results.append({
        "Outputs": numpy.concatenate(parts).tolist(),
        "InputType": kind,
        "Metadata": session.get_modelmeta().custom_metadata_map,
    })
json.dump(results, sys.stdout)

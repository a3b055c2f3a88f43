"""Prints the safetensors file named on the command line as JSON."""
import json
import sys

from safetensors import safe_open

with safe_open(sys.argv[1], framework="numpy") as file:
    tensors = {}
    for name in file.keys():
        array = file.get_tensor(name)
        tensors[name] = {"Type": str(array.dtype), "Shape": array.shape, "Values": array.ravel().tolist()}
    json.dump({"Metadata": file.metadata(), "Tensors": tensors}, sys.stdout)

"""Estimate how busy the NEON kernels' largest inner loops keep the multipliers.

It needs llvm-mca-19 and llvm-objdump-19 (Debian's llvm-19). The models ignore caches.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

FMLA_PER_CYCLE = {"neoverse-n1": 2, "neoverse-v2": 4}


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def inner_loop(binary, name):
    """Return the shortest of the loops with the most multiplications."""
    listing = output_of("llvm-objdump-19", "-d", "--no-show-raw-insn", f"--disassemble-symbols={name}", binary)
    code = [(int(at, 16), text) for at, text in re.findall(r"^ *([0-9a-f]+):\s+(.*?)(?: <.*)?$", listing, re.M)]
    loops = []
    for at, text in code:
        if (jump := re.fullmatch(r"(?:b\.\w+|cbnz).*0x([0-9a-f]+)", text)) and int(jump[1], 16) < at:
            loops.append([re.sub(r"0x[0-9a-f]{5,}$", ".", t) for a, t in code if int(jump[1], 16) <= a <= at])
    return max((loop for loop in loops if len(loop) < 60), key=lambda loop: (multiplications(loop), -len(loop)))


def multiplications(loop):
    return sum(line.startswith("fmla") for line in loop)


with tempfile.TemporaryDirectory() as scratch:
    binary = Path(scratch) / "kernel.test"
    output_of("go", "test", "-c", "-o", binary, "./kernel", cwd=Path(__file__).parents[1], env={**os.environ, "GOARCH": "arm64"})
    for routine in ("productNEONF32", "dotsNEONF32", "productNEONF64", "dotsNEONF64"):
        loop = inner_loop(binary, f"github.com/rprop/rprop/kernel.{routine}.abi0")
        for cpu, per_cycle in FMLA_PER_CYCLE.items():
            report = output_of("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=1000", input="\n".join(loop))
            cycles = int(re.search(r"Total Cycles:\s+(\d+)", report)[1]) / 1000
            print(f"{routine}\t{cpu}\t{multiplications(loop)} FMLA in {cycles:.1f} cycles\t{multiplications(loop) / per_cycle / cycles:.0%}")

"""Work that is hard on one part of the emulator. Each is timed once, and its result is checked.

    python -m benchmarks.workloads divergent

It uses only the public API, so another version of wavesim can be timed in the same way.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from random import Random

import numpy as np

import wavesim

Workload = Callable[[], float]  # gives its CPU seconds


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def divergent() -> float:
    """4,096 waves that each choose their own way through a switch of 64 cases, 20 times."""
    waves, lanes, rounds, ways = 4096, 32, 20, 64
    factors = 2 * np.arange(ways, dtype=np.uint32) + 3
    shifts = np.arange(ways, dtype=np.uint32) % 13 + 1
    cases = [
        f"case {way}: value = value * {factors[way]}u + (value >> {shifts[way]}); break;"
        for way in range(ways)
    ]
    kernel = wavesim.compile(f"""
        kernel void wander(global uint *results, global const uint *choices) {{
            uint value = get_global_id(0);
            for (uint step = 0; step < {rounds}; step++)
                switch (choices[get_group_id(0) * {rounds} + step]) {{ {" ".join(cases)} }}
            results[get_global_id(0)] = value;
        }}""")["wander"]
    choices = np.random.default_rng(0).integers(0, ways, (waves, rounds), np.uint32)
    results = np.zeros((waves, lanes), np.uint32)
    kernel.launch(64, lanes, [results, choices])  # so that few instructions are new
    seconds = cpu_seconds(lambda: kernel.launch(waves, lanes, [results, choices]))
    values = np.arange(results.size, dtype=np.uint32).reshape(results.shape)
    for way in np.hsplit(choices, rounds):
        values = values * factors[way] + (values >> shifts[way])
    assert np.array_equal(results, values)
    return seconds


def cold() -> float:
    """One wave's only run through 6,000 instructions, nearly all of which are new."""
    random, lines, source = Random(0), [], 0
    wave, values = wavesim.Wave(), np.arange(32, dtype=np.uint32)
    wave.v[source].u32 = values
    for _ in range(2000):
        factor, shift = random.getrandbits(32) | 1, random.randrange(1, 31)
        product, shifted, mixed = random.sample(range(64), 3)
        lines.append(f"""
            v_mul_lo_u32 v{product}, v{source}, {factor}
            v_lshrrev_b32 v{shifted}, {shift}, v{product}
            v_xor_b32 v{mixed}, v{product}, v{shifted}""")
        values = values * np.uint32(factor)
        values ^= values >> shift
        source = mixed
    program = wavesim.assemble("".join(lines))
    seconds = cpu_seconds(lambda: wave.run(program))
    assert np.array_equal(wave.v[source].u32, values)
    return seconds


def traced() -> float:
    """1,024 waves in a loop of 2,000 rounds, with the history of 64 of them kept."""
    waves, lanes, rounds = 1024, 32, 2000
    kernel = wavesim.compile("""
        kernel void squares(global uint *results, uint rounds) {
            uint value = get_global_id(0);
            for (uint step = 0; step < rounds; step++) value = value * value + step;
            results[get_global_id(0)] = value;
        }""")["squares"]
    results = np.zeros(waves * lanes, np.uint32)
    seconds = cpu_seconds(lambda: kernel.launch(waves, lanes, [results, rounds], trace=range(64)))
    values = np.arange(results.size, dtype=np.uint32)
    for step in np.arange(rounds, dtype=np.uint32):
        values = values * values + step
    assert np.array_equal(results, values)
    return seconds


WORKLOADS: dict[str, Workload] = {
    workload.__name__: workload for workload in [divergent, cold, traced]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=list(WORKLOADS))
    print(f"{WORKLOADS[parser.parse_args().name]():.3f} s")


if __name__ == "__main__":
    main()

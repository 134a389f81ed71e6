"""The tensor data mover, one element at a time. It shares no code with wavesim."""

from dataclasses import dataclass
from itertools import product


@dataclass
class Described:
    """Axes count from the innermost, and `strides` from the second."""

    address: int
    tile: tuple
    tensor: tuple
    strides: tuple = ()
    element: int = 4
    lds: int = 0
    padding: tuple = ()  # the dwords between two gaps, and those in a gap
    iteration: tuple = ()  # the count, the step in memory and the step in LDS
    rows: tuple = ()
    row_bits: int = 16
    barrier: int | None = None
    count: int = 1
    receivers: int = 0

    def words(self):
        """The four groups, end to end."""
        tile, tensor, strides = (
            [*numbers, 0, 0, 0, 0] for numbers in (self.tile, self.tensor, self.strides)
        )
        first = self.count | self.lds << 32 | self.address << 64 | 2 << 126
        second = (1, 2, 4, 8).index(self.element) << 16 | tensor[0] << 48 | tensor[1] << 80
        second |= self.receivers | tile[0] << 112 | tile[1] << 128 | tile[2] << 144
        second |= strides[0] << 160 | strides[1] << 208
        rest = tensor[2] | tensor[3] << 32 | strides[2] << 64 | tile[3] << 112
        rest |= strides[3] << 128 | tensor[4] << 176 | tile[4] << 208
        if self.barrier is not None:
            second |= 1 << 18 | self.barrier // 8 << 32
        if self.padding:
            interval, gap = self.padding
            second |= 1 << 20 | [2 << n for n in range(8)].index(interval) << 22 | gap - 1 << 25
        if self.iteration:
            count, memory_step, lds_step = self.iteration
            second |= 1 << 19
            rest |= lds_step << 32 | memory_step << 64 | count - 1 << 112
        if self.rows:
            first |= 1 << 31 | (self.row_bits == 32) << 30
            rest = sum(row << self.row_bits * n for n, row in enumerate(self.rows))
        bits = first | second << 128 | rest << 384
        return [bits >> 32 * n & 0xFFFFFFFF for n in range(20)]

    def elements(self, padded):
        """Each one's address in LDS, and in memory or None. Iterations step by whole rows."""
        count, memory_step, lds_step = self.iteration or (1, 0, 0)
        for turn in range(count):
            for number, place in enumerate(product(*map(range, self.tile[::-1]))):
                place = list(place[::-1])
                if self.rows:
                    place[1] = self.rows[place[1]]
                elif turn:
                    place[1] += turn * memory_step // self.strides[0]
                position = (turn * lds_step + number) * self.element
                if self.padding and padded:
                    position += position // (4 * self.padding[0]) * 4 * self.padding[1]
                offset = sum(map(int.__mul__, place, (1, *self.strides))) * self.element
                inside = all(map(int.__lt__, place, self.tensor))
                yield self.lds + position, self.address + offset if inside else None

    def load(self, lds, memory, origin):
        for slot, address in self.elements(padded=True) if self.count else ():
            for byte in range(min(self.element, len(lds) - slot)):
                lds[slot + byte] = memory[address - origin + byte] if address else 0

    def store(self, lds, memory, origin):
        for slot, address in self.elements(padded=False) if self.count else ():
            for byte in range(self.element if address else 0):
                memory[address - origin + byte] = lds[slot + byte] if slot < len(lds) else 0

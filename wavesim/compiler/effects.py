"""What compiled code asks of the machine."""

from __future__ import annotations

from enum import StrEnum, auto

from wavesim.pcode.nodes import Bank, Effect, Node, node_class


class Service(StrEnum):
    """Each is a method of `Waves`."""

    LOAD, STORE, ATOMIC, CHECK_STORE = auto(), auto(), auto(), auto()
    LOAD_ELEMENTS, STORE_ELEMENTS, LOAD_SCALAR = auto(), auto(), auto()
    BUFFER, LOAD_BUFFER, STORE_BUFFER, ATOMIC_BUFFER = auto(), auto(), auto(), auto()
    SIGNED_OFFSET, MOVE_TILE = auto(), auto()
    READ_VECTOR, WRITE_VECTOR, READ_SCALAR, WRITE_SCALAR = auto(), auto(), auto(), auto()
    STOP, APPROXIMATE, BARRIER, FACT = auto(), auto(), auto(), auto()


class Space(StrEnum):
    GLOBAL, FLAT, LDS, SCRATCH = auto(), auto(), auto(), auto()


class AccessKind(StrEnum):
    LOAD, STORE, ATOMIC = auto(), auto(), auto()


# Looking up a member is slow, and these are tested at every access.
GLOBAL, FLAT, LDS, SCRATCH = Space
LOAD, STORE, UPDATE = AccessKind


class Indexing(StrEnum):
    """How the index of an element becomes an offset of 64 bits."""

    WIDE = auto()  # it has a high word
    SIGNED = auto()
    WRAPPED = auto()  # it is scaled in 32 bits
    WRAPPED_SIGNED = auto()


class Combine(StrEnum):
    """The updates of an atomic that can be applied for all lanes at once."""

    SWAP, FADD, ADD, SUB, AND, OR, XOR = "swap", "fadd", "add", "sub", "and", "or", "xor"
    UMIN, UMAX, SMIN, SMAX = auto(), auto(), auto(), auto()


class Event(StrEnum):
    """Why the scheduler must look at the waves after an instruction."""

    JUMP, END, BARRIER, MODE = auto(), auto(), auto(), auto()


class BarrierKind(StrEnum):
    WORKGROUP, NAMED, CLUSTER = auto(), auto(), auto()


class BarrierAction(StrEnum):
    SIGNAL, SIGNAL_FIRST, INIT, JOIN, LEAVE, STATE = auto(), auto(), auto(), auto(), auto(), auto()


class Halt(StrEnum):
    TRAP, UNSUPPORTED, FAULT = auto(), auto(), auto()


class Fact(StrEnum):
    """A number that the scheduler knows about each wave."""

    CLOCK, WAVE_IN_GROUP, WAVES_IN_GROUP, VECTOR_REGISTERS = auto(), auto(), auto(), auto()
    SCRATCH_BASE = auto()  # as a flat address
    NAMED_BARRIERS, BARRIER_FLAGS = auto(), auto()


@node_class
class Transfer(Effect):
    """An access to memory, whichever service makes it."""

    kind: AccessKind
    space: Space
    lanes: Node | None  # None for a scalar load
    address: tuple[Node, ...]  # all that decides where it goes
    data: tuple[Node, ...]  # what is stored, or an atomic's operands
    update: Combine | Node | None  # of an atomic


@node_class
class TileTransfer(Transfer):
    """A copy between global memory and LDS, in any number of accesses. Its `kind` is LDS's."""


@node_class
class Indexed(Effect):
    """A read or a write of a register whose number is known only when the instruction runs."""

    bank: Bank
    number: Node
    write: tuple[Node, Node] | None  # the value, and its lanes or, for a scalar, its condition

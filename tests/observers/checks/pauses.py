"""A second opinion on `s_nop`, `v_nop` and `s_wait_alu`, which shares no code with the checks.

It looks at the text on both sides of one pause, and says why that is needed. In doubt, it is.
"""

import re
from functools import cache
from typing import NamedTuple

PAUSE = re.compile(r"s_nop|v_nop|s_wait_alu|s_waitcnt_depctr")
REACH = 40  # instructions on each side
FAR = 100  # for a slow SGPR, whose hazard does not expire
VECTOR_MEMORY = r"(global|scratch|flat|t?buffer)_"
MEMORY = rf"ds_|{VECTOR_MEMORY}"
TRANS = r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_"
VCC, EXEC = {"s106", "s107"}, {"exec"}
NAMED = {"vcc": VCC, "vcc_lo": {"s106"}, "vcc_hi": {"s107"}, "m0": {"m0"}}
NAMED |= dict.fromkeys(["exec", "exec_lo", "exec_hi"], EXEC)


def registers(text):
    found = set()
    for file, one, first, last in re.findall(r"\b([vsa]|ttmp)(?:(\d+)|\[(\d+):(\d+)\])", text):
        file, base = ("s", 108) if file == "ttmp" else (file, 0)
        found |= {f"{file}{base + n}" for n in range(int(one or first), int(one or last) + 1)}
    return found.union(*(NAMED.get(word, ()) for word in re.findall(r"\w+", text)))


def only(files, names):
    return {name for name in names if name[0] in files}


class Line(NamedTuple):
    text: str
    writes: set
    sources: list  # a set for each operand
    mask: set

    def is_a(self, pattern):
        return re.match(pattern, self.text)

    @property
    def values(self):
        return set().union(*self.sources)

    @property
    def reads(self):
        return self.values | self.mask


@cache
def parse(text):
    if " :: " in text:
        x, y = map(parse, text.split(" :: "))
        return Line(text, x.writes | y.writes, x.sources + y.sources, x.mask | y.mask)
    name, _, rest = text.partition(" ")
    operands = [registers(part) for part in re.split(r", ", rest)]
    stores = re.search(r"store|ds_write|s_(bit)?cmp|s_set|s_c?branch|s_wait", name)
    returns = re.search(r"_rtn|glc|sc0|RETURN", text)
    updates = re.search(r"atomic|ds_(add|min|max|or|and|xor|inc|dec|sub)", name)
    results = 1 + bool(re.search(r"_co_|div_scale|mad_[iu]64", name) and name[0] == "v")
    if stores or (updates and not returns) or ("cmpx" in name and len(operands) == 2):
        results = 0
    writes, sources, mask = set().union(*operands[:results]), operands[results:], set()
    if re.search(r"v_cndmask|v_(add|sub)\w*_ci_|v_(addc|subb)", name):
        mask = sources.pop()
    elif re.search(r"div_fmas|dual_cndmask|cbranch_vcc", name):
        mask = VCC
    if re.search(r"mac_|dot\dc|s_(add|mul)k|s_bitset|s_cmov", name):
        sources.append(writes)
    if re.search(r"cmpx|saveexec", name):
        writes = writes | EXEC
    return Line(text, writes, sources + [EXEC] * ("saveexec" in name), mask)


def wait_states(a, b, arch):
    """On CDNA. For a matrix instruction it is the most that any needs."""
    new, valu = arch in ("gfx942", "gfx950"), a.is_a("v_")
    scalars, vectors = only("sme", a.writes), only("va", a.writes)
    product = a.is_a("v_s?mfma") and not (b.is_a("v_s?mfma") and a.writes == b.writes)
    wide = a.is_a(VECTOR_MEMORY + r"\w*(store\w*x[34]|cmpswap_x2)")
    partial = re.search(r"dst_sel:[BW]|op_sel:\[.*,1\]|mixhi|fp4", a.text)
    is_dot = a.is_a("v_dot") and arch != "gfx908"
    needs = [
        (2, a.is_a("s_set(reg|vskip)") and b.is_a("s_[gs]etreg")),
        (1, "m0" in a.writes and re.search("sendmsg|movrel|addtid|_lds_", b.text)),
        (5, valu and scalars & b.values and b.is_a(VECTOR_MEMORY)),
        (4, valu and b.is_a("v_(read|write)lane") and scalars & b.sources[1]),
        (4, valu and scalars & VCC and b.is_a("v_div_fmas")),
        (5, valu and scalars & EXEC and re.search("_dpp|mfma|lane|accvgpr_write", b.text)),
        (2, valu and "_dpp" in b.text and vectors & b.sources[0]),
        (2, a.is_a("v_(?!s?mfma)") and b.is_a("v_(s?mfma|permlane)") and vectors & b.reads),
        (1 + new, wide and b.is_a("v_") and a.sources[not a.is_a("buffer")] & b.writes),
        (2, new and valu and b.is_a("v_") and scalars & b.values),
        (1, new and valu and b.is_a("v_read") and vectors & b.values),
        (1, new and partial and b.is_a("v_") and vectors & (b.reads | b.writes)),
        (1, new and a.is_a(TRANS) and b.is_a(f"(?!{TRANS})v_") and vectors & b.values),
        (3, is_dot and vectors & (b.reads | b.writes) and a.text[:12] != b.text[:12]),
        (20, product and (a.writes & b.reads or (a.writes | a.sources[2]) & b.writes)),
        (2, arch == "gfx908" and a.is_a("v_accvgpr_read") and b.is_a(MEMORY) and vectors & b.reads),
        (2, arch == "gfx908" and valu and b.is_a("v_accvgpr_write") and vectors & b.reads),
        (3, arch == "gfx908" and a.is_a("v_accvgpr_w") and b.is_a("v_acc") and vectors & b.reads),
    ]  # fmt: skip
    return max(count * bool(applies) for count, applies in needs)


def lacks_wait_states(a, between, b, arch):
    states = sum(int(x.text.split()[1]) + 1 if x.is_a("s_nop") else 1 for x in between)
    return states < 20 and states < wait_states(a, b, arch)


def any_is(lines, pattern):
    return any(line.is_a(pattern) for line in lines)


def lacks_v_nop(a, between, b, arch):
    gap, overlaps = sum(bool(x.is_a("v_")) for x in between), arch == "gfx1250"
    if a.is_a("v_s?wmma") and b.is_a("v_s?wmma"):
        return gap < (9 if overlaps else 1) and a.writes & (b.sources[0] | b.sources[1])
    if a.is_a("v_cmpx"):
        return not gap and b.is_a("v_permlane")
    if overlaps and a.is_a("v_s?wmma") and b.is_a("v_"):
        factors = a.sources[0] | a.sources[1]
        return gap < 8 and (a.writes & (b.reads | b.writes) or factors & b.writes)
    is_next = overlaps and not gap and a.is_a(TRANS) and b.is_a(f"(?!{TRANS})v_")
    return is_next and (a.writes & b.reads or a.reads & b.writes)


def lacks_scalar_wait(a, between, b, primed, drains):
    """`primed` has the SGPRs whose results are slow."""
    if a.is_a(MEMORY + "|s_(buffer_)?load|s_swap|s_call") or b.is_a(MEMORY + "|s_(buffer_)?load"):
        return False
    for name in only("s", a.writes & b.reads & primed):
        counter = "sa_sdst" if a.is_a("s_") else "va_vcc" if name in VCC else "va_sdst"
        alike = VCC if name in VCC else {f"s{n}" for n in range(124)} - VCC
        read_by_salu = any(x.is_a("s_") and x.reads & alike for x in [*between, b])
        if not (any_is(between, f".*{counter}|{drains}") or (a.is_a("v_") and read_by_salu)):
            return True
    return False


def lacks_valu_wait(a, between, b, arch, wave_size):
    valu = [x for x in between if x.is_a("v_")]
    if not (a.is_a("v_") and b.is_a("v_") and only("v", a.writes & b.reads)):
        return False
    if any_is(between, f"{MEMORY}|.*va_vdst|s_s(wap|et)pc"):
        return False
    if arch == "gfx1100" and a.is_a(TRANS) and len(valu) <= 5:
        return sum(bool(x.is_a(TRANS)) for x in valu) < 2
    later = [n for n, x in enumerate(between) if x.is_a("v_") and only("v", x.writes & b.reads)]
    return (
        wave_size == 64
        and later
        and any(x.is_a("s_") and x.writes & EXEC for x in between[: later[-1]])
        and sum(bool(x.is_a("v_")) for x in between[: later[-1]]) <= 2
        and sum(bool(x.is_a("v_")) for x in between[later[-1] + 1 :]) <= 4
    )


def breaks_an_erratum_of_rdna1(a, between, b):
    counter = "lgkmcnt" if a.is_a("ds_") else a.is_a("(global|buffer)_load") and "vmcnt"
    if a.is_a("buffer_gl._inv") or (counter and any_is(between, rf".*{counter}\(0\)")):
        return False  # the one has no lanes, and the other is complete
    if a.is_a(MEMORY) and b.is_a("s_(?!.*saveexec)") and only("sme", a.reads | EXEC) & b.writes:
        return not any_is(between, r"v_|.*vm_vsrc|s_s(wap|et)pc|s_waitcnt vmcnt\(0\) exp")
    return a.is_a("s_") and a.reads & EXEC and b.is_a("v_cmpx") and not any_is(between, ".*sa_sdst")


def is_hazard(a, between, b, primed, arch, wave_size):
    if arch.startswith("gfx9"):
        return lacks_wait_states(a, between, b, arch)
    if lacks_v_nop(a, between, b, arch) and not any_is(between, "s_s(wap|et)_?pc"):
        return True
    if arch == "gfx1201":
        return lacks_scalar_wait(a, between, b, primed, "s_(buffer_)?load|buffer_")
    if arch.startswith("gfx11"):
        masked = wave_size == 64 and lacks_scalar_wait(a, between, b, primed, "$^")
        return masked or lacks_valu_wait(a, between, b, arch, wave_size)
    if arch == "gfx1250":
        return b.is_a("s_getreg.*STAT") or (
            a.writes & {"s102", "s103"} and "scratch_base" in b.text
        )
    return arch == "gfx1010" and breaks_an_erratum_of_rdna1(a, between, b)


@cache
def primed_after(primed, text, arch):
    """The SGPRs whose next result is slow: RDNA4's pairs that the VALU has read, or its masks."""
    line = parse(text)
    if arch == "gfx1201" and line.is_a("v_"):
        numbers = [int(name[1:]) for name in only("s", line.reads)]
        return primed | {f"s{n}" for number in numbers for n in (number, number ^ 1)}
    if arch.startswith("gfx11") and not line.is_a("s_s(wap|et)pc"):
        return primed - line.writes | (line.mask if line.is_a("v_") else set())
    return primed if arch == "gfx1201" else frozenset()


def surroundings(paths, texts, pauses, arch):
    """For each pause, every different stretch of a path around it, with what was primed before."""
    found = {pause: set() for pause in pauses}
    for path in paths:
        primed = [frozenset()]
        for n, address in enumerate(path):
            primed.append(primed_after(primed[-1], texts[address], arch))
            if address in found:
                start = max(n - FAR, 0)
                found[address].add((primed[start], path[start:n], path[n + 1 : n + 1 + FAR]))
    return found


def why_needed(pause, stretches, texts, arch, wave_size):
    """Two instructions that need the pause at an address, or None."""
    for primed, *sides in stretches:
        before, after = ([parse(texts[at]) for at in side if at != pause] for side in sides)
        for i, a in enumerate(before):
            slow, primed = primed, primed_after(primed, a.text, arch)
            slow, between = primed if arch == "gfx1201" else slow, before[i + 1 :]
            is_near = len(between) < REACH
            if not (is_near or a.writes & slow):
                continue
            # A result that has been overwritten is not read, but one that is slow stays so.
            fresh = a.writes.difference(*(x.writes - slow for x in between))
            for n, b in enumerate(after if fresh & slow else after[:REACH]):
                matters = (is_near and n < REACH) or fresh & slow & b.reads
                first = a._replace(writes=fresh)
                if matters and is_hazard(first, between, b, slow, arch, wave_size):
                    return f"{a.text}; {b.text}"
                between, fresh = [*between, b], fresh - (b.writes - slow)
    return None

"""Random OpenCL C whose results are defined, so that a GPU's build and the host's must agree.

A variable is the same in the whole grid, in a workgroup, or in no two work-items. Expressions keep
to one of those levels, because the compiler picks scalar or vector instructions by it.
"""

from random import Random

FLAGS = ["-w", "-fwrapv", "-fno-strict-aliasing", "-cl-fp32-correctly-rounded-divide-sqrt"]
BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
BITS |= {f"u{name}": bits for name, bits in BITS.items()}
REALS = {"half": "ushort", "float": "uint", "double": "ulong"}
SCALARS = [*BITS, "int", "uint", "uint", *REALS, "float"]
VECTORS = ["uchar4", "char4", "short2", "ushort2", "short4", "uint2", "int4", "half2", "float2"]
# Compilers disagree on whether these are promoted before they saturate.
NARROW = ("char", "uchar", "short", "ushort")
GRID, WORKGROUP, ITEM = range(3)
ROWS = ["inputs", "same", "in"]

HEADER = """#include "portable.h"
#define AS __builtin_astype
// Hosts and GPUs differ in their NaNs' bits, and in which zero is the smaller.
#define TAME(T, x) ({ T t_ = (x); t_ != t_ ? (T)1 : t_; })
#define NO_SIGNED_ZERO(T, x) ({ T z_ = (x); z_ == (T)0 ? (T)0 : z_; })
#define WITHIN(T, x, low, high) ({ T w_ = (x); w_ > (T)(low) && w_ < (T)(high) ? w_ : (T)0; })
#define DIVISOR(T, x) ({ T d_ = (x); d_ == (T)0 || d_ == (T)-1 ? (T)7 : d_; })
typedef struct __attribute__((packed)) { uchar bytes[40]; } cell;
#define PLACE(T, space, p, at) \\
    ((space struct __attribute__((packed)) { T v; } *)((space char *)(p) + (at)))->v
"""


def element(kind):
    return kind.rstrip("24")


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self.kinds = self.random.sample(SCALARS, self.random.randint(2, 6))
        self.kinds += self.random.sample(VECTORS, self.random.choice([0, 0, 1, 3]))
        self.variables, self.functions, self.definitions = [], [], []
        self.names = (f"x{number}" for number in range(10**6))
        self.has_memory = False

    def pick(self, *choices):
        return self.random.choice(choices)

    def constant(self, kind):
        if element(kind) in REALS:
            value = self.pick(0.0, -0.0, 0.5, 1.0, -1.0, 2.0, 4.0, 0.15915494, 3.25, -1e-3, 255.0)
            return f"({kind})({element(kind)}){value}"
        shift = self.random.randrange(BITS[element(kind)])
        value = self.pick(0, 1, 8, 16, 24, 64, 65, 255, -1, -16, -17, 0xFFFF, 0xFF00FF, 1 << shift)
        value = self.pick(value, value, (1 << shift) - 1, -1 << shift, self.random.getrandbits(64))
        return f"({kind})({element(kind)}){value % 2**64}ul"

    def loaded(self, kind, level):
        at = self.pick(self.random.randrange(100), f"({self.leaf('uint', level, False)} & 60)")
        value = f"PLACE({kind}, global, {ROWS[level]} + {at}, {self.pick(0, 0, 0, 0, 1, 2)})"
        return f"TAME({kind}, {value})" if element(kind) in REALS else value

    def leaf(self, kind, level, may_load=True):
        known = [(n, k) for n, k, own in self.variables if own <= level]
        exact = [name for name, own in known if own == kind]
        turn = self.random.random()
        if exact and turn < 0.7:
            return self.pick(*exact)
        if known and turn < 0.85:
            return self.converted(*self.pick(*known), kind)
        return self.loaded(kind, level) if may_load and turn > 0.96 else self.constant(kind)

    def converted(self, text, source, kind):
        if source != element(source):
            if source[-1] == kind[-1] and element(source) in BITS:
                return f"CONVERT({text}, {kind})"
            text, source = f"({text}).s{self.random.randrange(int(source[-1]))}", element(source)
        if source in REALS and element(kind) in BITS:
            if self.random.random() < 0.3:
                text = f"AS(TAME({source}, {text}), {REALS[source]})"
            else:
                signed = not kind.startswith("u")
                top = 2.0 ** min(BITS[element(kind)] - signed, 15 if source == "half" else 64)
                text = f"WITHIN({source}, {text}, {-top if signed else -1}, {top})"
        return f"({kind})({element(kind)})({text})"

    def condition(self, level, depth):
        if depth > 0 and self.random.random() < 0.3:
            a, b = (self.condition(self.random.randint(0, level), depth - 1) for _ in range(2))
            return f"({a} {self.pick('&&', '||', '^', '&', '|', '==')} {self.pick('', '!')}{b})"
        kind = element(self.pick(*self.kinds))
        a, b = (self.value(kind, level, depth - 1) for _ in range(2))
        if kind in BITS and self.random.random() < 0.4:
            return f"(({a} >> {self.random.randrange(8)} & 1) != 0)"
        return f"({a} {self.pick('<', '<=', '>', '>=', '<', '>', '==', '!=')} {b})"

    def value(self, kind, level, depth):
        if depth <= 0:
            return self.leaf(kind, level)
        turn = self.random.random()
        if turn < 0.12:
            source = self.pick(*self.kinds, element(self.pick(*SCALARS)))
            return self.converted(self.value(source, level, depth - 1), source, kind)
        if turn < 0.15 and self.has_memory and level == ITEM:
            place = self.place(kind)
            return f"TAME({kind}, {place})" if element(kind) in REALS else place
        if turn < 0.19 and kind != element(kind):
            parts = [self.value(element(kind), level, depth - 2) for _ in range(int(kind[-1]))]
            return f"(({kind})({', '.join(parts)}))"
        forms = self.real_forms(kind) if element(kind) in REALS else self.integer_forms(kind)
        form = "{c} ? {a} : {b}" if turn > 0.9 else self.pick(*forms)
        parts = {"T": kind, "k": self.constant(kind), "n": self.random.randrange(1, 32)}
        for name in "abd":
            if f"{{{name}}}" in form:
                own = self.pick(level, level, self.random.randint(0, level))
                parts[name] = self.value(kind, own, depth - self.random.randint(1, 2))
        if "{c}" in form:
            parts["c"] = self.condition(level, depth - 1)
        return f"(({kind})({form.format(**parts)}))"

    def real_forms(self, kind):
        forms = ["{a} + {b}", "{a} - {b}", "{a} * {b}", "-{a}", "EACH(abs)({a})", "{a} * {k}"] * 2
        forms += [f"EACH({name})({{a}})" for name in ("floor", "ceil", "trunc", "rint", "round")]
        forms += ["EACH(copysign)({a}, TAME({T}, {b}))"]
        extremes = [
            "EACH(min)({a}, {b})",
            "EACH(max)({a}, {b})",
            "EACH(min)(EACH(max)({a}, {b}), {d})",
        ]
        extremes += [
            "EACH(max)(EACH(max)({a}, {b}), {d})",
            "EACH(min)(EACH(max)({a}, ({T})0), ({T})1)",
        ]
        forms += [f"NO_SIGNED_ZERO({{T}}, {form})" for form in extremes]
        if element(kind) != "half":  # the GPU's quotient and the host's fma round twice
            forms += ["{a} / {b}", "EACH(sqrt)({a})", *["EACH(fma)({a}, {b}, {d})"] * 3]
        return forms

    def integer_forms(self, kind):
        forms = [f"{{a}} {op} {b}" for op in "+-*&|^" for b in ("{b}", "{b}", "{k}")]
        forms += [f"{{a}} {op} {b}" for op in ("<<", ">>") for b in ("{b}", "({T}){n}", "({T}){n}")]
        forms += ["~{a}", "-{a}", "{a} * {b} + {d}", "{a} & ~{b}", "{a} >> ({T}){n} & {k}"]
        forms += ["({a} & {k}) | ({b} & ~{k})", "{a} ^ {b} ^ {d}", "({a} & {b}) | {d}"]
        forms += [f"{{a}} {op} DIVISOR({{T}}, {b})" for op in "/%" for b in ("{b}", "{k}")]
        forms += ["EACH(min)({a}, {b})", "EACH(max)({a}, {b})"]
        forms += ["EACH(min)(({T})EACH(max)({a}, {b}), {d})"]
        forms += ["EACH(add_sat)({a}, {b})", "EACH(sub_sat)({a}, {b})"] * (kind not in NARROW)
        if kind not in BITS:
            return [*forms, "{a} < {b} ? {d} : {k}", "({a})." + ("yx" if "2" in kind else "wxzz")]
        bits, unsigned = BITS[kind], f"(u{kind.removeprefix('u')})"
        forms += [f"__builtin_{name}g({unsigned}{{a}}, {bits})" for name in ("clz", "ctz")]
        forms += [f"__builtin_popcountg({unsigned}{{a}})", f"__builtin_bitreverse{bits}({{a}})"]
        forms += [f"__builtin_rotate{way}{bits}({{a}}, {{b}})" for way in ("left", "right")]
        forms += ["{a} + {c}", "{a} - {c}", "__builtin_bswap32({a})"]
        forms += ["({a} & 0xffffff) * 77"] * (bits == 32)  # LLVM loses the mask of a wider product
        for name in ("add", "sub", "mul"):
            forms.append(
                f"({{{{ {kind} r_; __builtin_{name}_overflow({{a}}, {{b}}, &r_) + r_; }}}})"
            )
        wide = ("unsigned " * kind.startswith("u")) + ("__int128" if bits == 64 else "long")
        return [*forms, f"({wide}){{a}} * {{b}} >> {bits}"]

    def place(self, kind):
        """Some bytes of the work-item's own cell, in any address space."""
        at = f"({self.leaf('uint', self.pick(WORKGROUP, ITEM), False)} & {self.pick(23, 16, 20)})"
        space, cell = self.pick(
            ("private", "&mine"), ("local", "&cells[ITEM]"), ("global", "far"), ("generic", "any")
        )
        return f"PLACE({kind}, {space}, {cell}, {self.pick(at, at, self.random.randrange(24))})"

    def assignment(self, floor):
        name, kind, level = self.pick(*(v for v in self.variables if v[2] >= floor and v[0] != "i"))
        value, turn = self.value(kind, level, self.random.randint(1, 3)), self.random.random()
        if turn < 0.15 and self.has_memory:
            value = f"TAME({kind}, {value})" if element(kind) in REALS else value
            return f"{self.place(kind)} = {value};"
        if turn < 0.25 and self.functions and level == ITEM:
            choices, result, kinds = self.pick(*self.functions)
            arguments = ", ".join(self.value(own, ITEM, 1) for own in kinds)
            calls = [f"{choice}(inputs, same, in, {arguments})" for choice in choices]
            call = f"({self.condition(ITEM, 0)} ? {calls[0]} : {calls[1]})"
            return f"{name} = {self.converted(call, result, kind)};"
        if turn < 0.35 and kind in ("uint", "int"):
            index = self.leaf("uint", level)
            return f"table{level}[{index} & 7] += {name}; {name} ^= table{level}[{value} & 7];"
        # Mixing in the old value keeps earlier mistakes visible.
        return f"{name} {self.pick('+=', '+=', '-=', '=')} {value};"

    def statements(self, count, floor, depth, in_loop=False):
        """`floor` is the level of the conditions that lead here."""
        return "\n".join(self.statement(floor, depth, in_loop) for _ in range(count))

    def statement(self, floor, depth, in_loop):
        turn, level = self.random.random(), self.random.randint(GRID, ITEM)
        inner = max(floor, level)

        def body(loops=in_loop):
            return self.statements(self.random.randint(1, 3), inner, depth - 1, loops)

        if in_loop and turn > 0.9:
            return f"if {self.condition(level, 1)} {self.pick('break', 'continue')};"
        if depth == 0 or turn > 0.3:
            return self.assignment(floor)
        if turn < 0.15:
            otherwise = self.pick("", f" else {{\n{body()}\n}}")
            return f"if {self.condition(level, 2)} {{\n{body()}\n}}{otherwise}"
        count = self.value("uint", level, 1)
        if turn < 0.25:
            self.variables.append(("i", "uint", inner))
            loop = f"for (uint n = {count} % 5, i = 0; i < n; i++) {{\n{body(True)}\n}}"
            self.variables.pop()
            return loop
        cases = (f"case {n}: {body()} {self.pick('', 'break;')}" for n in range(3))
        return f"switch ({count} % 4) {{\n" + "\n".join(cases) + "\n}"

    def declarations(self, count):
        lines = [
            f"uint8 table{level} = PLACE(uint8, global, {row}, 32);"
            for level, row in enumerate(ROWS)
        ]
        for number in range(count):
            kind, level = self.pick(*self.kinds), (ITEM, WORKGROUP, ITEM, GRID)[number % 4]
            value = self.loaded(kind, level)
            if element(kind) in REALS and self.random.random() < 0.7:  # of like sizes
                value = f"({kind})(({element(kind)})(short){ROWS[level]}[{number}] / 256)"
            lines.append(f"{kind} {(name := next(self.names))} = {value};")
            self.variables.append((name, kind, level))
        return "\n".join(lines)

    def add_functions(self):
        """Two with one signature, for a call to choose between."""
        result, *kinds = (self.pick(*self.kinds) for _ in range(self.random.randint(2, 5)))
        names = [next(self.names), next(self.names)]
        for name in names:
            self.variables = [(next(self.names), kind, ITEM) for kind in kinds]
            parameters = [f"const global uint *{row}" for row in ROWS]
            parameters += [f"{kind} {own}" for own, kind, _ in self.variables]
            body = f"{self.declarations(2)}\n{self.statements(2, ITEM, 1)}"
            self.definitions.append(
                f"NOINLINE {result} {name}({', '.join(parameters)}) {{\n{body}\n"
                f"return {self.value(result, ITEM, 2)};\n}}"
            )
        self.functions.append((names, result, kinds))
        self.variables = []

    def kernel(self):
        for _ in range(self.pick(0, 0, 1, 2)):
            self.add_functions()
        lines = ["KERNEL {", "FIND_ROWS;", self.declarations(self.random.randint(8, 18))]
        self.has_memory = self.random.random() < 0.5
        if self.has_memory:
            lines += [
                "local cell cells[128]; global cell *far = (global cell *)(out + 116);",
                "cell mine = cells[ITEM] = *far = LOAD(cell, in, 20);",
                "cell *any = in[0] & 1 ? (cell *)&mine : in[0] & 2 ? (cell *)far : &cells[ITEM];",
            ]
        for _ in range(3):
            lines += [self.statements(self.random.randint(3, 8), GRID, 2)]
            lines += ["barrier(CLK_LOCAL_MEM_FENCE);"] * self.pick(0, 0, 1)
        for name, kind, _ in self.variables:
            lines.append(f"PUT(TAME({kind}, {name}));")
        lines.append("PUT(table0 + table1 + table2);")
        lines += ["PUT(mine); PUT(cells[ITEM]);"] * self.has_memory
        return "\n".join([HEADER, *self.definitions, *lines, "}\n"])


def random_kernel(seed):
    return Generator(seed).kernel()

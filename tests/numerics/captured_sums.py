"""Results that other people measured on GPUs, and published with AMD's rocjitsu (MIT licence).

A selection from https://github.com/ROCm/rocm-systems, in emulation/rocjitsu: lib/arith/tests and
tests/fixtures/float_dot. The cards were a Radeon Pro W7900 (gfx1100), a Radeon AI Pro R9700
(gfx1201), an Instinct MI300X (gfx942) and an Instinct MI350X (gfx950).
"""


def words(text):
    return [int(word, 16) for word in text.split()]


def rows(text):
    return [words(line) for line in text.strip().splitlines()]


# Packed A, packed B, C, then the f32 result on gfx1100 and on gfx1201.
DOT2 = {
    "f16": rows("""
        48004200 44004800 bf800000 425c0001 425c0000
        c800c200 44004800 3f800000 c25c0001 c25c0000
        3c00bc00 3c003c00 3f800000 3f7fffff 3f800000
        3c003c00 3c003c00 c0000000 34000000 00000000
        3c004000 3c003c00 c0000000 3f800002 3f800000
        4800c800 48004800 3f800000 3f7fffc0 3f800000
        3c00bc00 3c000000 00000000 3f7fffff 3f800000
        3c003c00 3c000000 80000000 3f800001 3f800000
        3c00bc00 3c000000 80000000 3f800000 3f800000
        3c003c00 3c003c00 ff812345 ffc12345 ffc12345
        3c007c01 3c003c00 00000000 ffc00a3d ffc00a3d
        7c007e01 00003c00 7fc12345 ffc00a3d ffc00a3d
        3c007c00 3c000000 7fc12345 ffc00000 ffc00000
        fc007c00 3c003c00 7fc12345 ffc00000 ffc00000
        80008000 3c003c00 00800000 00800000 00800000
        00000001 3c000001 00000000 27800000 27800000
        00000001 3c008001 00000000 a7880000 a7800000
        058ef3f3 2b241c4a b8eed486 c2886106 c2886106
        cd6c4d6c 78af78af 00000000 bd000000 00000000
        84950495 3d283d28 80000000 2c800000 00000000
        bc003c00 0001fbff 7f800000 7f800000 7f800000
        8000fc00 04013c00 00800000 ff800000 ff800000
    """),
    "bf16": rows("""
        41004040 40804100 bf800000 425c0001 425c0000
        3f807f81 3f803f80 00000000 ffc00a3d ffc00a3d
        00800000 3f808000 00000000 00000000 00800000
        00800000 3f808000 00000001 00000000 00800001
        00000001 3f804980 00000000 00000000 07000000
        00800080 3f003f00 00000000 00800000 00800000
        ff7f7f7f 7f7f7f7f 00000000 ff800000 00000000
        f9e2d6b1 e2adf60c eddb846f 7f800000 7f800000
        49b3fce2 573a122b 246a3c33 61820e00 61820e00
        c395629b d9633359 dc60025c 5d504185 5d504184
        ce354e35 7bfd7bfd 00000000 fe000000 00000000
        afb72fb7 0d170d17 00000000 00000000 00000000
        35b3b5b3 c398c398 80000000 2d800000 00000000
    """),
}

# The same for results near the denormal range, on gfx1201 only.
TINY_BF16_DOT2 = rows("""
    2061bc39 96b40093 0056dd77 00553463
    37d6ba90 8901852c 80800007 81674c04
    0364bc8c 3c468385 807ffffe 0069a402
    993b1798 263ca825 00800000 8026a200
    afebac5f 8fe594b6 80800002 0198d0e0
    0d040199 b3fb3e6b 807ffff8 817c9e7c
    2dd81116 924aaedf 807ffffa 81568cfd
    00002900 22802280 8000082d 0bffffff
""")

DOT4 = {
    ("fp8", "fp8"): rows("""
        00000000 38383838 80000000 00000000
        7f7f7f7f 00000000 7fa12345 ffc00a3d
        7c7c7c7c 00000000 7fa12345 7fe12345
        8ce4e56e 196c840a b45d9f7c c58feb44
        95cff4cc 019e6d87 49f39990 49f12997
        491f743c 548c59f0 29f4f309 454f5ff4
    """),
    ("fp8", "bf8"): rows("""
        faa13c0c 793a811c 0a3ba790 cb480001
        4f8c1b11 5125f1a6 0d3983ee c4110015
        152852f6 f1a534ed b02f5151 498befd4
    """),
    ("bf8", "fp8"): rows("""
        7c7c7c7c 00000000 7fa12345 ffc00a3d
        faa13c0c 793a811c 0a3ba790 cb580001
        eccb224a 98c6e76b c15f0abe 44a84b6a
    """),
    ("bf8", "bf8"): rows("""
        01010101 01010101 00000000 30800000
        152852f6 f1a534ed b02f5151 4cefffff
        8ce4e56e 196c840a b45d9f7c ca7ffffd
        1ee3f168 7916e0ef 04611f2a cb0fff12
    """),
}

# gfx1201: the halves of A and of B as lanes 0-15 and the next lanes hold them, C, then the f32
# result in wave32 and in wave64.
RDNA4_WMMA = [
    (
        "f16",
        words("c6e1 b1ea d31d 2d4f 4a45 d1f1 3362 c244 4a75 443e 5623 4ec3 57c7 b82e cf34 3660"),
        words("d36c c886 2f3d 30a3 d070 b2cb 4759 cf27 4ed4 3c97 ae37 b63f 35f0 3a25 b0d8 405a"),
        *words("bf6ba3b9 43dfc44b 43dfc44a"),
    ),
    (
        "f16",
        words("9844 3f7a 606f c18c be5b 891f bbfb 93b8 c3c6 32f2 f44e 15cf 5eeb 2b55 8bef a075"),
        words("8e88 ec18 d3c2 f6ae 0cdb 87c5 4587 5825 6e7d 8ab5 8773 4108 91c2 3987 62ab fbad"),
        *words("48e26837 48e6175e 48e6175f"),
    ),
    (
        "bf16",
        words("bfaa 3ed7 3d5c be3a c0f4 4255 c246 40b2 3d20 40f9 bee9 42d9 3eba 3fb4 bd8a bd6d"),
        words("c028 417c c28c 41e8 bdf2 c057 428f 4029 3e28 bce5 c0c7 3e6f 40cc 3cd8 42a2 be64"),
        *words("3f4725a9 c565bd89 c565bd8a"),
    ),
]

# gfx942: a row of A and a column of B, each as the leading bits of its f32 value, then C and D.
MFMA = [
    (
        ("f16", "f16"),
        "3e9c4 3ed32 3f694 bd542 3f116 3f168 be1a6 bc804",
        "bef46 3ef6a bf5c0 be816 3f5c8 3e93e bd13c 3f36e",
        *words("bf0b5907 bf1bace5"),
    ),
    (
        ("f16", "f16"),
        "c1646 39406 413f0 3d2ce 3e99e beed0 bd294 3fdb8 3ff6c 438a4 bd070 bc0b6 beb42 be08c 45e84"
        " b8e0e",
        "46fb4 c523e 4603a c6ee2 3fc04 c0c74 bd930 bfc58 c4c1a bc32a 3c1fa b996c c12e6 44a5e bd5f2"
        " 3e0c6",
        *words("47e146a7 c8722c1f"),
    ),
    (("f16", "f16"), "c4a6c 4551e 4656a 417ea", "437e8 bb53c c21ce bc61a", 0x304C0206, 0xC95668ED),
    (("f16", "f16"), "c48 3f802 c48 bf4", "0 3a8 448 bf0", 0xBA800000, 0xC97FFFFB),
    (("f16", "f16"), "3b474 41fec 3906c 3f8c4", "4032e bd192 bc4b0 bed48", 0xA6ABBED2, 0xBFD17FC4),
    (("f16", "f16"), "477fe be6e8 bf6a2 3e0b4", "be60a be610 bf790 bebea", 0x7FC00000, 0xFFC00000),
    (
        ("bf16", "bf16"),
        "ce10 3587 a5cc 2294 5cc4 2562 5bbc d42f",
        "cf8a b92b 4af0 d724 4165 a8e4 c567 d122",
        *words("c1c28f9f 65dcd64f"),
    ),
    (
        ("bf16", "bf16"),
        "3e99 3d46 bf16 3f07 bf2d be5b bf51 bf6a",
        "3f51 3e94 3f17 be83 be86 3f01 3f2b bf40",
        *words("bee53927 beec0727"),
    ),
    (
        ("bf8fnuz", "fp8fnuz"),
        "458 c02 38e bae c46 c36 bd0 412 c44 c22 bfa c34 bee b8e 44c 45c"
        " 3f4 41a 386 3ae 454 b86 bbc bd8 3d8 44e be6 c00 bec 44e b86 bce",
        "bf9 c00 428 bec bb8 c2f c18 c24 436 c1b bfe 3cf 3b4 42c c24 3f9"
        " c19 bd7 bd4 3d7 3c5 bd2 3c3 bdd 3cc c2e 413 427 c33 3dd c29 bc4",
        *words("2a58efbc c8cb7a90"),
    ),
    (
        ("bf8fnuz", "fp8fnuz"),
        "458 c02 38e bae c46 c36 bd0 412 c44 c22 bfa c34 bee b8e 44c 45c"
        " 3f4 41a 386 3ae 454 b86 bbc bd8 3d8 44e be6 c00 bec 44e b86 bce",
        "3e2 404 bfd 418 bf3 be1 424 3d9 41f 3dc 413 3d0 436 bdf c10 bb8"
        " bfd c24 bdc 429 bd5 c35 419 bcc 417 3e9 c0f bde c1c 418 ba8 bf6",
        *words("2c2532e4 c5bf5d8e"),
    ),
    (
        ("bf8fnuz", "fp8fnuz"),
        "c60 c72 474 3a2 bb0 424 c06 3ac 410 c4a 38c be6 c10 b7c 396 bf4"
        " 396 000 c16 450 ba0 c06 c64 c6a b8e 39e bd0 3ac 458 456 c56 3ce",
        "433 40a bfd bf9 3fb c25 3cd 3dc 423 415 3e6 bd1 bf2 bfc c29 3f8"
        " bf2 400 40a 427 3e7 c0e 3fe 3d5 bde 3e0 3fd bd1 437 bd1 3d1 3c2",
        *words("3e87cadf c921a950"),
    ),
]

# The instruction, a row of A and a column of B as codes, then C, the result, and the result with
# FP16_OVFL where that was measured. Factors that are left out are zero.
CDNA_SUMS = [
    ("gfx942 v_mfma_f32_32x32x4_2b_bf16", "0 8000 0 bed1", "be05 8000 bf0a 0", "80000001 80000001"),
    (
        "gfx942 v_mfma_f32_16x16x8_xf32",
        "0 bf000000 c4800000 bf802000 c0400000 c4800000 3f400000 40400000",
        "3a800000 bf000000 3f800000 3f802000 bf400000 c4800000 c0400000 ba800000",
        "3f000000 497fbffb",
    ),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "5f80", "5f80", "ff000000 7f800000"),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "5f80 df80", "5f80 5f80", "0 ffc00000"),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "0080", "3f00", "0 00400000"),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "0001", "3780", "0 00000001"),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "0001", "3700", "0 00000000"),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "0001", "37c0", "0 00000002"),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "8001", "3700", "0 00000000"),
    ("gfx942 v_mfma_f32_32x32x8_bf16", "8001", "37c0", "0 80000002"),
    ("gfx942 v_mfma_f32_32x32x4_xf32", "7f800001", "3f800000", "0 7f800000"),
    ("gfx942 v_mfma_f32_32x32x4_xf32", "ff800001", "3f800000", "0 ff800000"),
    ("gfx942 v_mfma_f32_32x32x4_xf32", "7f801fff", "3f800000", "0 7f800000"),
    ("gfx942 v_mfma_f32_32x32x4_xf32", "7f802000", "3f800000", "0 ffc00000"),
    ("gfx942 v_mfma_f32_32x32x4_xf32", "7f800001", "0", "0 ffc00000"),
    (
        "gfx942 v_mfma_f32_4x4x4_16b_bf16",
        "42ed 8000 8000 42cd",
        "c2db 8000 c2cb 8000",
        "7fc00000 ffc00000 0",
    ),
    (
        "gfx942 v_mfma_f32_16x16x4_4b_bf16",
        "42dc c2ab 0001 0",
        "0 c2dd 8000 c2b4",
        "7fc00000 ffc00000 0",
    ),
    (
        "gfx950 v_mfma_f32_32x32x8_f16",
        "3800 03ff 0001 8000 bc00 8000 7bff 0",
        "3c01 7bff bc00 3c01 fbff 3c01 0001 0400",
        "80000010 477fe47e",
    ),
    (
        "gfx950 v_mfma_f32_16x16x16_bf16",
        "3c00 1 400 fc09 8000 7bff 3c00 7bff 3ff bc00 7e05 7c01 3800 1 0 1",
        "7bff 7c01 fc09 3ff 7c00 400 fe03 3800 fbff 3800 400 8001 3800 400 3c00 fbff",
        "7f7fffff 7f7fc27f",
    ),
    (
        "gfx950 v_mfma_f32_16x16x16_bf16",
        "fc00 fc00 8000 3c00 fc09 7e05 1 8001 1 400 0 3c00 0 bc00 3ff 3ff",
        "0 400 7c01 8000 fbff fe03 fbff 7e05 3800 0 1 1 7c00 0 3ff 8001",
        "7f7fffff ffc00000 00000202",
    ),
    (
        "gfx950 v_mfma_f32_16x16x16_bf16",
        "7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff",
        "7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff 7bff",
        "7f7fffff 7f800000 7f7fffff",
    ),
    (
        "gfx950 v_mfma_f32_16x16x4_4b_bf16",
        "8001 0080 7f80 8000",
        "0 4300 7f7f 0",
        "3f800000 7f800000 7f7fffff",
    ),
    (
        "gfx950 v_mfma_f32_16x16x32_bf8_bf8",
        "5e 4d 43 c2 5b 4a 82 c5 69 c7 99 c2 da 3a c1 c0"
        " c2 45 b3 c1 ad b1 ab 42 59 b1 f2 c3 e6 c1 34 b6",
        "23 bf 2f b2 c6 bb 84 bb 74 bf 9f 3d 24 c5 30 32"
        " 16 c0 3e ce 84 ce 04 b6 e3 34 92 c3 44 3b 7b b4",
        "bf800000 4c1f7ab7",
    ),
    (
        "gfx950 v_mfma_f32_16x16x32_bf8_bf8",
        "9b bc 7a cb 3d b5 e9 c7 3c 4b 91 37 22 4a 3a 4b"
        " 17 c6 cd b1 93 33 2d b3 19 34 4e 48 82 40 2e cd",
        "5c ca e8 4b 98 3a f9 35 e6 4b 9e 3e 77 33 5a 42"
        " 50 cd ef bf 31 47 c1 37 8e 4e d3 38 39 3c a4 39",
        "bf800000 4a84500f",
    ),
]

# Packed f16 A and B, C, and the result on gfx950.
CDNA4_DOT2 = rows("""
    00000001 d08fdee0 40880000 4087ffc9
    00800000 47c6cc38 89a0cbcd 3878bffc
    3c01fbff 793e1591 42260000 4727ba6c
    3c003c00 3e2b6a24 3e633cdc 45449c38
""")

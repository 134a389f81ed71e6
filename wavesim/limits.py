"""Every limit on what wavesim accepts, set above what users really bring."""

DEFAULT_MAX_STEPS = 10**7  # instructions for each wave
RESIDENT_WAVES = 8192  # waves that can wait for each other across workgroups
PSEUDOCODE_STATEMENTS = 100_000  # in one instruction, with loops unrolled and calls inlined

MANUAL_BYTES = 64 << 20  # AMD's are under 10 MiB
MANUAL_PAGES = 5000
MANUAL_PAGE_BYTES = 4 << 20  # unpacked
MANUAL_STATEMENTS = 5000  # as PSEUDOCODE_STATEMENTS, for a manual's
MANUAL_CACHE_BYTES = 16 << 20

ASSEMBLY_BYTES = 256 << 20  # one file of assembly text
ASSEMBLED_BYTES = 256 << 20  # all sections of one program
EXPANDED_LINES = 1 << 20  # what .rept, .irp, .include and macros add to one program
EXPANDED_CHARACTERS = 64 << 20
MACRO_CALLS = 50_000
MACRO_DEPTH = 200  # expansions inside one another
ASSEMBLY_EXPRESSION_DEPTH = 64  # brackets and signs inside one another

FILE_BYTES = 2 << 30  # a code object, bundle or HIP library, and what a bundle decompresses to
SOURCE_BYTES = 64 << 20  # OpenCL C or HIP
IMAGE_BYTES = 1 << 30  # code and globals of one module
KERNARG_BYTES = 1 << 20
WORKGROUP_ITEMS = 1024
SCRATCH_BYTES = 1 << 21  # for each work-item
DEFAULT_STACK_SIZE = 4096  # for each work-item, where the compiler could not bound the stack
COMPILE_SECONDS = 600
CACHED_KERNEL_BYTES = 256 << 20  # compiled code objects on disk
ASSEMBLY_SECTIONS = 30_000  # ELF numbers them, and their relocations, in 16 bits
CACHED_INSTRUCTIONS = 50_000  # compiled instructions kept for each target and wave size
CACHED_BLOCKS = 20_000
WAVE_BATCH = 1 << 20  # states in one Wave

MATRIX_FILE_BYTES = 16 << 20  # TOML
MATRIX_CELLS = 1_000_000
MATRIX_CASES = 1 << 40  # from one source of inputs, for one cell
MATRIX_STEPS = 100_000  # instructions for each wave of a snippet or a compiled subject
CHECKPOINT_BYTES = 2 << 30
CACHED_HOST_KERNELS = 1024  # kernels that run_asm keeps compiled
CACHED_TRITON_KERNELS = 256  # binaries that wavesim.triton keeps loaded

TRACE_BYTES = 128 << 20  # of changes, for all the waves of one run; then recording stops
TRACED_WAVES = 1024
DEBUG_SECTION_BYTES = 256 << 20  # unpacked
SHOWN_CHARACTERS = 300  # of a line of source
SHOWN_REGISTERS = 32  # vector registers in a table, unless they are asked for by name
SHOWN_LINES = 200  # of a listing in a notebook
PLAYED_STEPS = 20_000  # in one widget or page
PLAYED_BYTES = 16 << 20
PLAYED_LINES = 5000  # beyond this, a player lists only the instructions that ran
CHECK_HISTORY_BYTES = 64 << 20  # of addresses that the race check keeps for a batch of workgroups

"""Every limit on what wavesim accepts, set above what users really bring.

The page of limits is made from this file, so a limit is one line with a comment, under a heading.
"""

# Launches and waves

DEFAULT_MAX_STEPS = 10**7  # instructions for each wave, unless `max_steps` is given
WORKGROUP_ITEMS = 1024  # work-items in a workgroup
GRID_WORKGROUPS = 1 << 48  # workgroups in one launch
RESIDENT_WAVES = 8192  # waves that can wait for each other across workgroups
KERNARG_BYTES = 1 << 20  # the arguments of one kernel
SCRATCH_BYTES = 1 << 21  # scratch for each work-item
DEFAULT_STACK_SIZE = 4096  # bytes of dynamic stack for each work-item, unless `stack_size` is given
OUTPUT_BYTES = 4 << 20  # what one launch prints; the rest is dropped, and a last line says so
PRINTF_ARGUMENT_BYTES = 32 << 20  # arguments of `printf` that wait to be printed, for each batch
ASSERTION_BYTES = 4096  # the message of a failed assertion
WAVE_BATCH = 1 << 20  # states in one `Wave`

# Code objects and compiling

FILE_BYTES = 2 << 30  # a code object, HIP library or .npy file, and a bundle, packed or unpacked
CONSTRUCTORS = 4096  # of device variables in one code object
BUNDLE_ENTRIES = 1024  # targets in one offload bundle
IMAGE_BYTES = 1 << 30  # the code and globals of one module
DEBUG_SECTION_BYTES = 256 << 20  # one DWARF section, unpacked
DEBUG_SECTION_RATIO = 64  # its size unpacked to its size packed, once it is over 1 MiB
SOURCE_BYTES = 64 << 20  # one file of OpenCL C or HIP
COMPILE_SECONDS = 600  # one run of clang

# Assembly

ASSEMBLY_BYTES = 256 << 20  # one file of text
ASSEMBLED_BYTES = 256 << 20  # all sections of one program
ASSEMBLY_SECTIONS = 30_000  # sections of one program, which ELF numbers in 16 bits
ASSEMBLY_EXPRESSION_DEPTH = 64  # brackets and signs inside one another, and levels of metadata
EXPANDED_LINES = 1 << 20  # lines that `.rept`, `.irp`, `.include` and macros add to one program
EXPANDED_CHARACTERS = 64 << 20  # characters that they add
ARGUMENT_CHARACTERS = 1 << 17  # characters that arguments add to one line of a macro
MACRO_CALLS = 50_000  # calls in one program
MACRO_DEPTH = 200  # macros, repeats and includes inside one another

# Matrices

MATRIX_FILE_BYTES = 16 << 20  # a TOML file
MATRIX_CELLS = 1_000_000  # cells of one matrix
MATRIX_CASES = 1 << 40  # cases from one source of inputs, for one cell
MATRIX_STEPS = 100_000  # instructions for each wave of a snippet or a compiled subject
CHECKPOINT_BYTES = 2 << 30  # a checkpoint file

# Rules

PROOF_STEPS = 40_000_000  # Z3's own steps for the hardest question about a rule, in one MODE
PROOF_INSTRUCTIONS = 500  # instructions in a snippet that is proved; a longer one is searched
PROOF_TERMS = 50_000  # operations of a rule, times the lanes that its proof must follow
PROOF_CIRCUITS = 256  # products and float sums among them, if the proof needs their bits
RULE_CASES = 1_000_000  # cases that a search runs, at least, for a rule that is not proved
CASES_PER_EXAMPLE = 10_000  # cases that it runs for each of Hypothesis's `max_examples`

# Pseudocode and manuals

PSEUDOCODE_STATEMENTS = 100_000  # statements of one definition, unrolled and with calls inlined
MANUAL_STATEMENTS = 5000  # the same, for a manual's definition
MANUAL_BYTES = 64 << 20  # a manual's file, packed or unpacked; AMD's are under 20 MiB
MANUAL_PAGES = 5000  # pages of a PDF
MANUAL_PAGE_BYTES = 4 << 20  # one page, unpacked
MANUAL_PAGE_CHARACTERS = 100_000  # characters on one page
MANUAL_FEWEST_ENTRIES = 900  # the least that a PDF defines in pseudocode; AMD's have 990 or more

# Traces and checks

TRACED_WAVES = 1024  # waves that one run traces
TRACE_BYTES = 128 << 20  # the changes of all those waves; then recording stops
CHECK_STATE_BYTES = 4 << 30  # what the race check keeps for one buffer; then it fails as incomplete
CHECK_INPUT_BYTES = 128 << 20  # the same, while all its accesses are loads; then a range is kept
CHECK_QUEUE_BYTES = 64 << 20  # the same, before accesses that later ones stand for are dropped
CHECK_STALE_STORES = 256  # a batch's latest stores to lines that are in the scalar cache

# Views

SHOWN_CHARACTERS = 300  # characters of a line of source
SHOWN_REGISTERS = 32  # vector registers in a table, unless they are asked for by name
SHOWN_LINES = 200  # lines of a listing or a table in a notebook
PLAYED_STEPS = 20_000  # steps in a player in a notebook; a page holds the whole trace
PLAYED_BYTES = 16 << 20  # the changes and accesses in such a player
PLAYED_LINES = 5000  # lines of code; past this, a player lists only the instructions that ran

# Caches

CACHED_INSTRUCTIONS = 50_000  # compiled instructions, for each target and wave size
CACHED_HAZARDS = 500_000  # pending instructions, over all the paths that are kept for one kernel
CACHED_BLOCKS = 20_000  # compiled blocks that waves and snippets share
CACHED_HOST_KERNELS = 1024  # kernels that `run_asm` keeps compiled
CACHED_TRITON_KERNELS = 256  # binaries that `wavesim.triton` keeps loaded
CACHED_KERNEL_BYTES = 256 << 20  # what clang has compiled, on disk
MANUAL_CACHE_BYTES = 16 << 20  # what was read from PDFs, on disk

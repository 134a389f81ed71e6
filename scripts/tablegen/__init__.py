"""Makes the encoding tables in wavesim/isa/data. docs/tables.md explains how."""

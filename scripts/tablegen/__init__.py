"""Makes the encoding tables. docs/contributing/tables.md explains how."""

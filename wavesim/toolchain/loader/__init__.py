"""From a file to images in memory: bundles, ELF, relocations, descriptors and metadata."""

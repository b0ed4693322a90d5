"""The exhaustive search on rows that do not fit in memory: a memory-mapped file, or partitions on a cluster."""

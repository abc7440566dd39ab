"""The test of ordinary content, which lab/ordinary runs."""

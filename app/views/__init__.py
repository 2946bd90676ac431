"""The pages. Each reads a `Visit` and draws; none holds detection logic."""

# What `gt-jax train` runs with no arguments: the default model on the 1,017 compounds of ChEMBL
# assay 2321810, which RDKit ships. docs/results.md has its score and time.
data:
  source: quickstart
training:
  epochs: 30

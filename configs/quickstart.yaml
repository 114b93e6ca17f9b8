# What `gt-jax train` runs with no arguments: a small Graphormer on the 1,017 compounds of ChEMBL
# assay 2321810, which RDKit ships. docs/results.md has its score and time.
data:
  source: quickstart
model:
  name: graphormer
  layers: 3
  width: 64
  heads: 8
  ffn_ratio: 2.0
  dropout: 0.0
  attention_dropout: 0.0
training:
  epochs: 40
  averaging: 0.1

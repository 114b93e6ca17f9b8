# The model that `gt-jax train --data FILE` uses when none is named: a Graphormer small enough to
# train on a laptop. Training takes the defaults of every key.
model:
  name: graphormer
  layers: 3
  width: 64
  heads: 8
  ffn_ratio: 2.0
  dropout: 0.0
  attention_dropout: 0.0
  local_init: true

# The plain GAT on the dumbbell task of the tutorial "Graph Transformer: theory, derivation and
# implementation", at a tenth of its rate, since its own does not train reliably. This recipe has
# not been run to the end.
model:
  name: gat
  layers: 2
  width: 32
  dropout: 0.0
  heads: 1
  negative_slope: 0.01
  norm: none
  residual: false
  edge_features: false
  input_projection: false
data:
  source: dumbbell
training:
  epochs: 60
  batch_size: 1
  learning_rate: 0.001
  schedule: constant
  warmup: 0.0
  l2_penalty: 0.0005
  clip_norm: null
  metric: accuracy

# The plain GCN on the dumbbell task of the tutorial "Graph Transformer: theory, derivation and
# implementation", at a tenth of its rate, since its own does not train reliably. This recipe has
# not been run to the end.
model:
  name: gcn
  layers: 2
  width: 32
  dropout: 0.0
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

# GraphTrans (small) on NCI1, as in Wu et al. (2021). Published test accuracy: 81.3 ± 1.9%, with a
# new split for each run; vary data.split_seed for that. docs/results.md has our score.
model:
  name: graphtrans
  gnn: gcn
  gnn_layers: 5
  gnn_width: 128
  gnn_dropout: 0.1
  gnn_residual: false
  virtual_node: false
  jumping_knowledge: last
  layers: 3
  width: 128
  heads: 4
  ffn_ratio: 2.0
  dropout: 0.1
  attention_dropout: 0.1
data:
  source: NCI1
  split: random
training:
  epochs: 100
  batch_size: 128
  learning_rate: 0.0001
  schedule: cosine
  warmup: 0.0
  weight_decay: 0.0001
  clip_norm: null
  metric: accuracy

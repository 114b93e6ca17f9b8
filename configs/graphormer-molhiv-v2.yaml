# MolHIV fine-tuning with FLAG, as in the authors' fairseq code, which gives no score. Give --init
# a Pre-LN base model that was pretrained on PCQM4M. Nobody has run this recipe to the end with
# gt_jax.
data:
  source: ogbg-molhiv
model:
  name: graphormer-base
  norm: pre
  embedding_norm: true
  head: transform
  dropout: 0.0
  activation_dropout: 0.1
training:
  steps: 1031
  warmup: 0.159
  batch_size: 128
  learning_rate: 2.0e-4
  final_learning_rate: 1.0e-5
  schedule: linear
  weight_decay: 0.0
  clip_norm: 5.0
  flag: {passes: 3, step_size: 0.01, radius: 0.0}

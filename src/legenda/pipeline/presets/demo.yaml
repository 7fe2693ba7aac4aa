# The whole pipeline in minutes, offline: drawn scenes and miniatures of the real architectures.
label: 'Demo: drawn scenes and miniature models'
sources: [native, translated]
demo:
  dataset: {path: data/demo, scenes: 1000}
  checkpoints: {path: models/pretrained/demo, scenes: 8000}
data.folder: data/demo
data.hub: {}
data.limit: {}
data.expect: {}

model.encoder: swin
model.decoder: distilbertimbau
model.recipe:
  epochs: 5
  batch_images: 8
  learning_rate: 0.005
  warmup_steps: 10
  weight_decay: 0.01
  max_tokens: 25
  freeze_encoder: true
  decoder_layers: null
  cut_vocabulary: false
  select_by: cider_d
  validation_beams: 1
  precision: fp32
  cross_attention_rate: 1.0
  label_smoothing: 0.0
  drop_patches: 0.0
  average_epochs: 0.0
  all_sources: false
  caption_bank: false
model.search:
  beams: 5
  length_penalty: 1.0
  samples: 0
  temperature: 0.7
  neighbours: 0
  drop_repeats: false
  word_bonus: 0.0
  precision: null

study.encoders: [vit, swin, deit]
study.decoders: [bertimbau, distilbertimbau, gportuguese2]
study.recipe:
  epochs: 3
  batch_images: 8
  learning_rate: 0.005
  warmup_steps: 10
  weight_decay: 0.01
  max_tokens: 25
  freeze_encoder: true
  decoder_layers: null
  cut_vocabulary: false
  select_by: cider_d
  validation_beams: 1
  precision: fp32
  detach_punctuation: false
study.search: {beams: 5, length_penalty: 1.0}
study.vlms: []
study.nearest_encoder: swin

score.metrics: [cider_d, bleu4, rouge_l, meteor, bertscore, clipscore]
score.protocols: [default]
score.bertscore: {checkpoint: models/pretrained/demo/bertimbau, layer: 2}
score.clipscore: {checkpoint: models/pretrained/demo/clip}

encoders.vit: models/pretrained/demo/vit
encoders.swin: models/pretrained/demo/swin
encoders.deit: models/pretrained/demo/deit
decoders.bertimbau: models/pretrained/demo/bertimbau
decoders.distilbertimbau: models/pretrained/demo/distilbertimbau
decoders.gportuguese2: models/pretrained/demo/gportuguese2

# A real result on a laptop: 3,054 photos, frozen encoders and a small multilingual decoder.
label: ''
sources: [native, translated]
demo: {}
data.folder: data/raw
data.hub:
  native: {dataset: laicsiifes/flickr30k-pt-br-human-generated, revision: main}
  translated: {dataset: laicsiifes/flickr30k-pt-br, revision: main}
data.limit: {train: 2400, val: 254, test: 400}
data.expect: {}

model.encoder: siglip2
model.decoder: minilm
model.recipe:
  epochs: 6
  batch_images: 8
  learning_rate: 0.0005
  warmup_steps: 60
  weight_decay: 0.01
  max_tokens: 40
  freeze_encoder: true
  decoder_layers: 3
  cut_vocabulary: true
  select_by: cider_d
  validation_beams: 3
  precision: auto
  cross_attention_rate: 2.0
  label_smoothing: 0.0
  drop_patches: 0.5
  average_epochs: 0.0
  all_sources: true
  caption_bank: true
model.search:
  beams: 5
  length_penalty: 1.0
  samples: 48
  temperature: 0.5
  neighbours: 20
  drop_repeats: true
  word_bonus: 0.025
  precision: null

study.encoders: [swin, vit]
study.decoders: [minilm]
study.recipe:
  epochs: 4
  batch_images: 8
  learning_rate: 0.0005
  warmup_steps: 60
  weight_decay: 0.01
  max_tokens: 40
  freeze_encoder: true
  decoder_layers: 3
  cut_vocabulary: true
  select_by: cider_d
  validation_beams: 3
  precision: auto
  detach_punctuation: false
study.search: {beams: 5, length_penalty: 1.0}
study.vlms: []
study.nearest_encoder: swin

score.metrics: [cider_d, bleu4, rouge_l, meteor, bertscore, clipscore]
score.protocols: [default]
score.bertscore: {checkpoint: google-bert/bert-base-multilingual-cased, layer: 9}
score.clipscore: {checkpoint: timm/ViT-B-16-SigLIP2}

encoders.vit: google/vit-base-patch16-224
encoders.swin: microsoft/swin-base-patch4-window7-224
encoders.deit: facebook/deit-base-patch16-224
decoders.bertimbau: neuralmind/bert-base-portuguese-cased
decoders.distilbertimbau: adalbertojunior/distilbert-portuguese-cased
decoders.gportuguese2: pierreguillou/gpt2-small-portuguese

# The paper's study: all of Flickr30K, its nine pairs and its recipe. It needs a GPU.
# Of the VLMs, it runs those that are free and ungated, given --trust-remote-code.
label: ''
sources: [native, translated]
demo: {}
data.folder: data/raw
data.hub:
  native: {dataset: laicsiifes/flickr30k-pt-br-human-generated, revision: main}
  translated: {dataset: laicsiifes/flickr30k-pt-br, revision: main}
data.limit: {}
data.expect: {train: 29000, val: 1014, test: 1000}

# Your own model has the levers that paid on the sample and held at full size: docs/recipe.md.
model.encoder: siglip2
model.decoder: distilbertimbau
model.recipe:
  epochs: 6
  batch_images: 16
  learning_rate: 0.0001
  warmup_steps: 500
  weight_decay: 0.01
  max_tokens: 40
  freeze_encoder: true
  decoder_layers: null
  cut_vocabulary: false
  select_by: cider_d
  validation_beams: 5
  precision: fp16
  cross_attention_rate: 2.0
  label_smoothing: 0.0
  drop_patches: 0.0
  average_epochs: 0.0
  all_sources: true
  caption_bank: true
model.search:
  beams: 5
  length_penalty: 1.0
  samples: 48
  temperature: 0.6
  neighbours: 20
  drop_repeats: true
  word_bonus: 0.025
  precision: null

study.encoders: [vit, swin, deit]
study.decoders: [bertimbau, distilbertimbau, gportuguese2]
study.recipe:
  epochs: 20
  batch_images: 16
  learning_rate: 0.00005
  warmup_steps: 0
  weight_decay: 0.01
  max_tokens: 25
  freeze_encoder: false
  decoder_layers: null
  cut_vocabulary: false
  select_by: rouge_l
  validation_beams: 5
  precision: fp16
  detach_punctuation: true
study.search: {beams: 5, length_penalty: 1.0}
study.vlms: [vitucano-1b, vitucano-2b, phi3-vision]
study.nearest_encoder: swin

score.metrics: [cider_d, bleu4, rouge_l, meteor, bertscore, clipscore]
score.protocols: [default, paper]
score.bertscore: {checkpoint: neuralmind/bert-base-portuguese-cased, layer: 12}
score.clipscore: {checkpoint: hiaac-nlp/CAPIVARA}

encoders.vit: google/vit-base-patch16-224
encoders.swin: microsoft/swin-base-patch4-window7-224
encoders.deit: facebook/deit-base-patch16-224
decoders.bertimbau: neuralmind/bert-base-portuguese-cased
decoders.distilbertimbau: adalbertojunior/distilbert-portuguese-cased
decoders.gportuguese2: pierreguillou/gpt2-small-portuguese

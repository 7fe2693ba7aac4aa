# check -> ingest -> validate -+-> describe ---------------------------+
#                              +-> train@... -> caption@... -+-> score +-> report -> register
#                              +-> baseline@..., vlm@... ----+
#
# A stage lists just the params and source files that can change its output.
vars:
  - stage: python src/legenda/stages
    code: src/legenda

stages:
  check:
    desc: Stop early on a wrong param or a checkpoint that is out of reach.
    cmd: ${stage} check
    params:
      - params.yaml:
    outs:
      - data/checked:
          persist: true  # so that the run cache never stands in for the check

  demo:
    foreach: ${demo}
    do:
      desc: Draw the demo's scenes, and build its miniature checkpoints.
      cmd: ${stage} demo ${key}
      deps:
        - data/checked
        - ${code}/stages/demo.py
        - ${code}/demo
      params:
        - demo.${key}
      outs:
        - ${item.path}

  pin:
    desc: Fingerprint each checkpoint, so that a changed one reruns only the stages that use it.
    cmd: ${stage} pin
    deps:
      - data/checked
      - data/validated
      - models/pretrained
      - ${code}/stages/pin.py
      - ${code}/checkpoints.py
    params: [sources, model.recipe, encoders, decoders, vlms, study.vlms, score.bertscore.checkpoint, score.clipscore.checkpoint]
    outs:
      - data/pins

  ingest-images:
    desc: Pack the images' original bytes into a few shards.
    cmd: ${stage} ingest-images
    deps:
      - data/checked
      - ${data.folder}/images
      - ${code}/stages/ingest_images.py
      - ${code}/data/folder.py
      - ${code}/data/hub.py
      - ${code}/data/images.py
      - ${code}/data/sources.py
    params: [data.folder, data.hub, data.limit]
    outs:
      - data/images

  ingest-captions:
    desc: Read every source into one kind of table, with its splits.
    cmd: ${stage} ingest-captions
    deps:
      - data/checked
      - ${data.folder}
      - ${code}/stages/ingest_captions.py
      - ${code}/data
    params: [sources, data.folder, data.hub, data.encoding, data.limit]
    outs:
      - data/captions

  validate:
    desc: Let only sound data through.
    cmd: ${stage} validate
    deps:
      - data/images
      - data/captions
      - ${code}/stages/validate.py
      - ${code}/data
    params: [sources, data.expect, label]
    outs:
      - data/validated
      - reports/validation

  describe:
    desc: The paper's Table 2, and what sets the sources apart.
    cmd: ${stage} describe
    deps:
      - data/validated
      - data/pins/decoders
      - ${code}/stages/describe.py
      - ${code}/data
      - ${code}/captioner/text.py
      - ${code}/report/style.py
      - ${code}/report/table.py
    params: [sources, label, study.decoders, study.recipe.max_tokens, model.decoder, model.recipe.max_tokens]
    outs:
      - reports/describe

  train:
    matrix:
      encoder: ${study.encoders}
      decoder: ${study.decoders}
      source: ${sources}
    cmd: ${stage} train ${key}
    deps:
      - data/images
      - data/validated/${item.source}.json
      - data/pins/encoders/${item.encoder}
      - data/pins/decoders/${item.decoder}
      - ${code}/stages/train.py
      - ${code}/captioner
      - ${code}/data/images.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/rouge.py
      - ${code}/metrics/tokens.py
    params: [seed, study.recipe]
    outs:
      - models/study/${key}

  train-own:
    matrix:
      source: ${sources}
    cmd: ${stage} train own-${key}
    deps:
      - data/images
      - data/validated/${item.source}.json
      - data/pins/sources
      - data/pins/encoders/${model.encoder}
      - data/pins/decoders/${model.decoder}
      - ${code}/stages/train.py
      - ${code}/captioner
      - ${code}/data/images.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/rouge.py
      - ${code}/metrics/tokens.py
    params: [seed, model.encoder, model.decoder, model.recipe]
    outs:
      - models/own/${key}

  caption:
    matrix:
      encoder: ${study.encoders}
      decoder: ${study.decoders}
      source: ${sources}
    cmd: ${stage} caption ${key}
    deps:
      - data/images
      - data/validated/${item.source}.json
      - models/study/${key}
      - ${code}/stages/caption.py
      - ${code}/captioner
      - ${code}/data/images.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/tokens.py
    params: [study.search]
    outs:
      - data/predictions/study/${key}

  caption-own:
    matrix:
      source: ${sources}
    cmd: ${stage} caption own-${key}
    deps:
      - data/images
      - data/validated/${item.source}.json
      - models/own/${key}
      - ${code}/stages/caption.py
      - ${code}/captioner
      - ${code}/data/images.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/tokens.py
    params: [model.search]
    outs:
      - data/predictions/own/${key}

  baseline:
    matrix:
      name: ${study.baselines}
      source: ${sources}
    cmd: ${stage} baseline ${key}
    deps:
      - data/images
      - data/validated/${item.source}.json
      - data/pins/encoders/${study.nearest_encoder}
      - ${code}/stages/baseline.py
      - ${code}/baselines/simple.py
      - ${code}/captioner/encoder.py
      - ${code}/captioner/fusion.py
      - ${code}/captioner/inputs.py
      - ${code}/captioner/replay.py
      - ${code}/captioner/swin.py
      - ${code}/data/images.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/tokens.py
    params: [study.nearest_encoder]
    outs:
      - data/predictions/study/${key}

  vlm:
    matrix:
      name: ${study.vlms}
    cmd: ${stage} vlm ${key}
    deps:
      - data/images
      - data/validated
      - data/pins/vlms/${key}
      - ${code}/stages/vlm.py
      - ${code}/data/images.py
      - ${code}/baselines
    params:
      - vlms.${key}
    outs:
      - data/predictions/study/${key}

  outside:
    foreach: ${study.outside}
    do:
      desc: Bring in predictions that were made elsewhere.
      cmd: ${stage} outside ${key}
      deps:
        - data/validated
        - ${item}
        - ${code}/stages/outside.py
        - ${code}/data
        - ${code}/metrics/inputs.py
      params: [data.encoding]
      outs:
        - data/predictions/study/${key}

  score:
    cmd: ${stage} score study
    deps:
      - data/images
      - data/validated
      - data/predictions/study
      - data/pins/scorers
      - ${code}/stages/score.py
      - ${code}/checkpoints.py
      - ${code}/data
      - ${code}/metrics
    params: [sources, score, study.encoders, study.decoders, study.baselines, study.vlms, study.outside]
    outs:
      - data/scores/study

  score-own:
    cmd: ${stage} score own
    deps:
      - data/images
      - data/validated
      - data/predictions/own
      - data/pins/scorers
      - ${code}/stages/score.py
      - ${code}/checkpoints.py
      - ${code}/data
      - ${code}/metrics
    params: [sources, score, label]
    outs:
      - data/scores/own
    metrics:
      - reports/metrics.json:
          cache: false

  train-repeat:
    matrix:
      encoder: ${study.encoders}
      decoder: ${study.decoders}
      source: ${sources}
      seed: ${study.seeds}
    cmd: ${stage} repeat train ${item.seed} ${item.encoder}-${item.decoder}-${item.source}
    deps:
      - data/images
      - data/validated/${item.source}.json
      - data/pins/encoders/${item.encoder}
      - data/pins/decoders/${item.decoder}
      - ${code}/stages/train.py
      - ${code}/captioner
      - ${code}/data/images.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/rouge.py
      - ${code}/metrics/tokens.py
    params: [seed, study.recipe]
    outs:
      - models/seed-${item.seed}/${item.encoder}-${item.decoder}-${item.source}

  caption-repeat:
    matrix:
      encoder: ${study.encoders}
      decoder: ${study.decoders}
      source: ${sources}
      seed: ${study.seeds}
    cmd: ${stage} repeat caption ${item.seed} ${item.encoder}-${item.decoder}-${item.source}
    deps:
      - data/images
      - data/validated/${item.source}.json
      - models/seed-${item.seed}/${item.encoder}-${item.decoder}-${item.source}
      - ${code}/stages/caption.py
      - ${code}/captioner
      - ${code}/data/images.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/tokens.py
    params: [study.search]
    outs:
      - data/predictions/seed-${item.seed}/${item.encoder}-${item.decoder}-${item.source}

  score-repeat:
    foreach: ${study.seeds}
    do:
      cmd: ${stage} repeat score ${item}
      deps:
        - data/images
        - data/validated
        - data/predictions/seed-${item}
        - data/pins/scorers
        - ${code}/stages/score.py
        - ${code}/checkpoints.py
        - ${code}/data
        - ${code}/metrics
      params: [seed, sources, score, study.encoders, study.decoders]
      outs:
        - data/scores/seed-${item}

  own:
    desc: Your own model, trained, scored and registered in MLflow.
    cmd: ${stage} register own
    deps:
      - models/own
      - data/predictions/own
      - data/scores/own
    params: [sources, model.search]
    outs:
      - .mlflow/own:
          cache: false

  explain:
    desc: Where your own model looks for each word.
    cmd: ${stage} explain
    deps:
      - data/images
      - data/validated
      - models/own
      - ${code}/stages/explain.py
      - ${code}/captioner
      - ${code}/data/images.py
      - ${code}/attention.py
      - ${code}/metrics/cider.py
      - ${code}/metrics/lexical.py
      - ${code}/metrics/tokens.py
      - ${code}/report/attention.py
      - ${code}/report/style.py
    params: [sources, label, model.search]
    outs:
      - reports/attention

  report:
    cmd: ${stage} report
    deps:
      - data/images
      - data/validated
      - data/predictions
      - data/scores
      - reports/describe
      - reports/attention
      - ${code}/stages/report.py
      - ${code}/data
      - ${code}/metrics
      - ${code}/report
    params: [sources, label, score, encoders, decoders, vlms, model.encoder, model.decoder, study]
    outs:
      - reports/index.html
      - reports/results.csv
      - reports/drop.csv
      - reports/tables
      - reports/figures
      - reports/plots

  register:
    desc: Bring MLflow up to date with every output.
    cmd: ${stage} register study
    deps:
      - models/own
      - data/predictions
      - data/scores
      - reports/index.html
      - reports/results.csv
      - reports/drop.csv
    params: [sources, label, study, model.search]
    outs:
      - .mlflow/study:
          cache: false

plots:
  - Your model, validation CIDEr-D:
      x: epoch
      y: {reports/plots/own_curves.csv: val_cider_d}
      y_label: CIDEr-D
      template: src/legenda/report/templates/curves.vega.json
  - Your model, validation loss:
      x: epoch
      y: {reports/plots/own_curves.csv: val_loss}
      y_label: loss
      template: src/legenda/report/templates/curves.vega.json
  - Every model, validation CIDEr-D:
      x: epoch
      y: {reports/plots/curves.csv: val_cider_d}
      y_label: CIDEr-D
      template: src/legenda/report/templates/curves.vega.json
  - The drop from training on another source:
      x: points
      y: {reports/plots/drop.csv: model}
      x_label: cross-source minus same-source, in points
      template: src/legenda/report/templates/drop.vega.json

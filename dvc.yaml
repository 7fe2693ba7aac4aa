# check -> pin-code -> ingest -> validate -> pin -+-> describe -----------------------+
#                                                 +-> train@... -> publish -+-> score +-> report -> register
#                                                 +-> baseline@..., vlm@... +
#
# No stage lists source files or checkpoints: it depends on their pins (see pipeline/pins.py).
# A folder that users may open is `persist`, so that only its stage's guard clears it
# (see pipeline/outputs.py).
vars:
  - stage: python src/legenda/pipeline/stages
    code: data/pins/code
    pins: data/pins/inputs
  - data: {translate: {}}  # params.yaml may leave these out
  - model: {text: {}}

stages:
  check:
    desc: Stop early on a wrong param or a checkpoint that is out of reach.
    cmd: ${stage} check
    deps: [.gitignore]  # which it keeps covering your data
    params:
      - params.yaml:
    outs:
      - data/checked: &kept {persist: true}
      - data/pins/params: *kept
      - data/.text/.keep: *kept
      - data/.translations/.keep: *kept
      - models/.trained/study/.keep: *kept

  pin-code:
    desc: Hash the code and the libraries that each kind of stage can run.
    cmd: ${stage} pin-code
    deps: [data/checked, src/legenda, pyproject.toml]
    outs:
      - data/pins/code: *kept

  demo:
    foreach: ${demo}
    do:
      desc: Draw the demo's scenes, and build its miniature checkpoints.
      cmd: ${stage} demo ${key}
      deps: ['${code}/demo']
      params: ['demo.${key}']
      outs:
        # Out of DVC's cache, or `dvc exp run` would check them out over a user's files.
        - ${item.path}: {persist: true, cache: false}

  ingest-images:
    desc: Pack the images' original bytes into a few shards.
    cmd: ${stage} ingest-images
    deps: ['${code}/ingest_images', '${data.folder}']
    params: [data]
    outs:
      - data/images/packed: *kept

  translate:
    foreach: ${data.translate}
    do:
      desc: Make a source by translating English captions.
      cmd: ${stage} translate ${key}
      deps: ['${code}/translate', '${item.file}', '${data.folder}', data/images/packed, models/pretrained]
      params: [sources, data]
      outs: ['data/.translations/${key}.json']

  ingest-captions:
    desc: Read every source into one kind of table, with its splits.
    cmd: ${stage} ingest-captions
    deps: ['${code}/ingest_captions', '${data.folder}', data/.translations]
    params: [sources, data]
    outs:
      - data/captions/tables: *kept

  validate:
    desc: Let only sound data through.
    cmd: ${stage} validate
    deps: ['${code}/validate', data/images, data/captions]
    params: [sources, data.expect, label]
    outs:
      - data/validated: *kept
      - reports/validation: *kept

  ingest-text:
    foreach: ${model.text}
    do:
      desc: Read a source's captions without pictures, less any of the dataset's own.
      cmd: ${stage} ingest-text ${key}
      deps: ['${code}/ingest_text', '${item}', data/captions, data/validated]
      params: [sources, data]
      outs: ['data/.text/${key}.json']

  pin:
    desc: Hash each checkpoint and each part of the data.
    cmd: ${stage} pin
    deps: ['${code}/pin', data/pins/params/start_from, data/images/packed, data/validated, models/pretrained]
    params:
      - sources
      - encoders
      - decoders
      - vlms
      - score
      - model.encoder
      - model.decoder
      - study.encoders
      - study.decoders
      - study.baselines
      - study.nearest_encoder
      - study.vlms
    outs:
      - data/pins/inputs: *kept

  describe:
    desc: The paper's Table 2, and what sets the sources apart.
    cmd: ${stage} describe
    deps: ['${code}/describe', data/validated, '${pins}/decoders']
    params: [sources, label, study.decoders, study.recipe.max_tokens, model.decoder, model.recipe.max_tokens]
    outs:
      - reports/describe: *kept

  # Stages that are ready run in this file's order, so a VLM fails before the trainings begin.
  vlm:
    matrix:
      name: ${study.vlms}
    cmd: ${stage} vlm ${key}
    deps: ['${code}/vlm', '${pins}/test-images', '${pins}/vlms/${key}']
    params: ['vlms.${key}']
    outs: &predictions
      - data/predictions/study/${key}/captions.json
      - data/predictions/study/${key}/info.json

  train:
    desc: One encoder and decoder of the study, on each source.
    matrix:
      encoder: ${study.encoders}
      decoder: ${study.decoders}
    cmd: ${stage} train study ${key}
    deps: &pair
      - ${code}/train
      - ${pins}/sources
      - ${pins}/encoders/${item.encoder}
      - ${pins}/decoders/${item.decoder}
    params: [seed, study.recipe]
    outs: ['models/.trained/study/${key}']

  train-own:
    cmd: ${stage} train own
    deps: &own
      - ${code}/train
      - data/.text
      - ${pins}/sources
      - ${pins}/parent
      - ${pins}/encoders/${model.encoder}
      - ${pins}/decoders/${model.decoder}
    params: [seed, sources, model.encoder, model.decoder, model.recipe]
    outs: [models/.trained/own]

  train-budget:
    desc: Your own model's recipe, on each number of captioned images.
    cmd: ${stage} train-budget
    deps:
      - ${code}/train_budget
      - data/pins/params/budget
      - ${pins}/sources
      - ${pins}/parent
      - ${pins}/encoders/${model.encoder}
      - ${pins}/decoders/${model.decoder}
    params: [seed, sources, model.encoder, model.decoder, model.recipe]
    outs:
      - models/.trained/budget: *kept

  train-repeat:
    matrix:
      seed: ${study.seeds}
      encoder: ${study.encoders}
      decoder: ${study.decoders}
    cmd: ${stage} train seed-${item.seed} ${item.encoder}-${item.decoder}
    deps: *pair
    params: [study.recipe]
    outs: ['models/.trained/seed-${item.seed}/${item.encoder}-${item.decoder}']

  # Apart from the study's repeats, so that model.* reruns none of those.
  train-own-repeat:
    foreach: ${study.seeds}
    do:
      cmd: ${stage} train own-seed-${item}
      deps: *own
      params: [sources, model.encoder, model.decoder, model.recipe]
      outs: ['models/.trained/own-seed-${item}']

  publish:
    desc: Put each trained model where users look, with its search.
    cmd: ${stage} publish study
    deps: ['${code}/publish', models/.trained/study]
    params: [study.search]
    outs:
      - models/study: *kept

  publish-own:
    foreach: ${sources}
    do:
      cmd: ${stage} publish own ${item}
      deps: ['${code}/publish', 'models/.trained/own/${item}']
      params: [model.search]
      outs:
        - models/own/${item}: *kept

  publish-repeat:
    foreach: ${study.seeds}
    do:
      cmd: ${stage} publish seed-${item}
      deps: ['${code}/publish', 'models/.trained/seed-${item}']
      params: [study.search]
      outs:
        - models/seed-${item}: *kept

  publish-own-repeat:
    foreach: ${study.seeds}
    do:
      cmd: ${stage} publish own-seed-${item}
      deps: ['${code}/publish', 'models/.trained/own-seed-${item}']
      params: [model.search]
      outs:
        - models/own-seed-${item}: *kept

  baseline:
    matrix:
      name: ${study.baselines}
      source: ${sources}
    cmd: ${stage} baseline ${key}
    deps:
      - ${code}/baseline
      - ${pins}/test-images
      - ${pins}/sources/${item.source}
      - ${pins}/encoders/${study.nearest_encoder}
    params: [study.recipe.precision]
    outs: *predictions

  outside:
    foreach: ${study.outside}
    do:
      desc: Bring in predictions that were made elsewhere.
      cmd: ${stage} outside ${key}
      deps: ['${code}/outside', '${pins}/test-images', '${item}']
      params: [data]
      outs: *predictions

  score:
    desc: Caption the test images with the study's models, and score every system.
    cmd: ${stage} score study
    deps: ['${code}/score', '${pins}/test-images', '${pins}/scorers', data/validated, models/study, data/predictions/study]
    params: [sources, score, study.baselines, study.vlms, study.outside]
    outs:
      - data/predictions/models: *kept
      - data/scores/study/scores.json
      - data/scores/study/per_image.npz

  score-own:
    cmd: ${stage} score own
    deps: ['${code}/score', '${pins}/test-images', '${pins}/scorers', data/validated, data/.text, models/own]
    params: [sources, score, label]
    outs:
      - data/predictions/own: *kept
      - data/scores/own/scores.json
      - data/scores/own/per_image.npz
      - reports/metrics.json: {cache: false}
    metrics:
      - reports/summary.json: {cache: false}

  score-repeat:
    foreach: ${study.seeds}
    do:
      cmd: ${stage} score seed-${item}
      deps: ['${code}/score', '${pins}/test-images', '${pins}/scorers', data/validated, 'models/seed-${item}']
      params: [sources, score]
      outs:
        - data/predictions/seed-${item}: *kept
        - data/scores/seed-${item}/scores.json
        - data/scores/seed-${item}/per_image.npz

  score-own-repeat:
    foreach: ${study.seeds}
    do:
      cmd: ${stage} score own-seed-${item}
      deps: ['${code}/score', '${pins}/test-images', '${pins}/scorers', data/validated, data/.text, 'models/own-seed-${item}']
      params: [sources, score]
      outs:
        - data/predictions/own-seed-${item}: *kept
        - data/scores/own-seed-${item}/scores.json
        - data/scores/own-seed-${item}/per_image.npz

  score-budget:
    cmd: ${stage} score-budget
    deps: ['${code}/score_budget', data/pins/params/budget, '${pins}/test-images', '${pins}/scorers', data/validated, models/.trained/budget]
    params: [sources, score, model.search]
    outs:
      - models/budget: *kept
      - data/predictions/budget: *kept
      - data/scores/budget: *kept

  own:
    desc: Your own model, trained, scored and registered in MLflow.
    cmd: ${stage} register own
    deps: ['${code}/register', models/own, data/predictions/own, data/scores/own]
    params: [sources]
    outs:
      - .mlflow/own: {cache: false}

  explain:
    desc: Where your own model looks for each word.
    cmd: ${stage} explain
    deps: ['${code}/explain', '${pins}/test-images', models/own]
    params: [sources, label, model.search]
    outs:
      - reports/attention: *kept

  report:
    cmd: ${stage} report
    deps:
      - ${code}/report
      - ${pins}/test-images
      - ${pins}/seen-by-parent
      - data/validated
      - data/predictions
      - data/scores
      - reports/describe
      - reports/attention
    params: [sources, label, seed, score, encoders, decoders, vlms, model.encoder, model.decoder, study]
    outs:
      - reports/index.html
      - reports/results.csv
      - reports/drop.csv
      - reports/budget.csv
      - reports/tables: *kept
      - reports/figures: *kept
      - reports/plots: *kept

  register:
    desc: Bring MLflow up to date with every output.
    cmd: ${stage} register study
    deps:
      - ${code}/register
      - models/own
      - data/predictions
      - data/scores
      - reports/index.html
      - reports/results.csv
      - reports/drop.csv
    params: [sources, label, study]
    outs:
      - .mlflow/study: {cache: false}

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

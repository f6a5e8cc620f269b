service: heedful.service.app:Heedful
# Only the package and the bundles that `heedful build` puts beside it.
# By default a bento takes the whole folder, with any data and the MLflow store in it.
include:
  - /heedful/**/*.py
  - /heedful/features/data/*
  - /heedful/inspector/*
  - /heedful/evaluation/*.html
  - /bundles/**
  - /constraints.txt
python:
  requirements_txt: constraints.txt
  lock_packages: false
envs:
  - name: BENTOML_DO_NOT_TRACK
    value: "true"
  - name: MLFLOW_DISABLE_TELEMETRY
    value: "true"
  - name: MALLOC_ARENA_MAX
    value: "1"

version: "2"
run:
  timeout: 15m
  build-tags: [interop, soak, browser]
linters:
  default: standard
  enable: [errorlint, misspell, unconvert]
  settings:
    misspell:
      # ActiveMQ's own spellings, which are on the wire and in users' files.
      ignore-rules: [orignal, timout]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

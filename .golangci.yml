version: "2"

run:
  timeout: 15m
  build-tags:
    - compat
    - release

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - unconvert

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

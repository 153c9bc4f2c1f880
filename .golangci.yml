version: "2"

run:
  timeout: 15m
  build-tags:
    - compat
    - promises
    - release

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - unconvert
  exclusions:
    rules:
      # CAPO v0.14's API is built on these, and stock and Cluster API still read them.
      - linters: [staticcheck]
        text: 'SA1019: ("sigs.k8s.io/cluster-api/(api/core/v1beta1|util/deprecated/v1beta1/conditions)"|.*\.(Ready|FailureReason|FailureMessage) is deprecated)'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

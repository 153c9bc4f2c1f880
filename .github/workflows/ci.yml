# Runs on every pull request what .ci/run does on any machine.
name: ci

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # The tests of upgrades build earlier commits.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: '1.26'
      - uses: actions/setup-python@v5
        with:
          python-version: '3.11'
      # .ci/run would fetch promtool itself, but only as root.
      - run: sudo apt-get update -qq && sudo apt-get install -qq -y --no-install-recommends prometheus
      - run: .ci/run

.PHONY: test-parity test-parity-lives test-parity-machines

CASES ?= 500
# A new range of seeds for each run. A failure prints the command that repeats it.
SEED ?= $(shell date +%s)00000

test-parity: test-parity-lives test-parity-machines ## Compare Candor with stock on 500 clusters and 500 machines; SEED and CASES pick others

test-parity-lives: ## Only the lives of clusters and pools, which need no test bed
	go test -count 1 -timeout 0 -run '^TestLives$$' ./test/parity/lives -args -cases $(CASES) -seed $(SEED)

test-parity-machines: test-bed ## Only the machines
	go test -count 1 -v -timeout 0 -run '^TestParity$$' ./test/parity -args -cases $(CASES) -seed $(SEED)

.PHONY: test-parity

CASES ?= 500
# A new range of seeds for each run. A failure prints the command that repeats it.
SEED ?= $(shell date +%s)00000

test-parity: test-bed ## Compare Candor with stock on 500 generated cases; SEED and CASES pick others
	go test -count 1 -v -timeout 0 -run '^TestParity$$' ./test/parity -args -cases $(CASES) -seed $(SEED)

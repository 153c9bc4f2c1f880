.PHONY: bench

# With OS_CLOUD and OS_ADMIN_CLOUD on the command line, it counts requests on that cloud instead.
BENCH_CLOUD = $(if $(filter command line,$(origin OS_CLOUD)),CANDOR_TEST_CLOUD='$(OS_CLOUD)' CANDOR_TEST_ADMIN_CLOUD='$(OS_ADMIN_CLOUD)')

bench: ## Measure Candor against stock; ARGS='--help' lists rows and sizes
	go build -o bin/bench ./test/bench
	$(BENCH_CLOUD) bin/bench $(ARGS)

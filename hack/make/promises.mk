.PHONY: test-promises

test-promises: test-bed ## Compare the API, flags, metrics and plugin with each release's, and upgrade from it
	go test -tags promises -count 1 -timeout 20m $(TESTFLAGS) ./test/promises

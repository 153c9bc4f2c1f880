.PHONY: plugin test-why-under-stock

build: plugin

plugin: ## Build bin/kubectl-candor, with links for clusterctl and for kubectl's completion
	go build -ldflags '$(VERSION_LDFLAGS)' -o bin/kubectl-candor ./cmd/kubectl-candor
	ln -sf kubectl-candor bin/clusterctl-candor
	ln -sf kubectl-candor bin/kubectl_complete-candor

SCENARIOS ?= .

test-why-under-stock: test-bed ## Run the scenarios under stock, and count those in which the plugin gives Candor's reason
	go test -count 1 -v -timeout 0 ./test/understock -args -scenarios '$(SCENARIOS)'

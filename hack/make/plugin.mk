.PHONY: plugin

build: plugin

plugin: ## Build bin/kubectl-candor, with links for clusterctl and for kubectl's completion
	go build -ldflags '$(VERSION_LDFLAGS)' -o bin/kubectl-candor ./cmd/kubectl-candor
	ln -sf kubectl-candor bin/clusterctl-candor
	ln -sf kubectl-candor bin/kubectl_complete-candor

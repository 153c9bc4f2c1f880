VERSION ?= $(shell sed -n 's/^var Candor = "\(.*\)"$$/\1/p' internal/version/version.go)

# One set of build flags for every target, so that they share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(GOFLAGS)) -trimpath

VERSION_LDFLAGS := -X github.com/capo-candor/candor/internal/version.Candor=$(VERSION)

# Narrow a test run with, for example: make test PACKAGES=./test/scenarios TESTFLAGS='-v -run Quota'
PACKAGES ?= ./...
TESTFLAGS ?=

# Linking a package's tests takes a second, so the quick loop leaves out the plugin's and the manager's.
UNIT_PACKAGES := ./controllers/... ./internal/timers $(addprefix ./pkg/,cause cloud console creates diagnosis fleet ownership resolve verdict workload)

.DEFAULT_GOAL := help
.PHONY: help build run kubernetes test-bed test test-unit test-race test-cloud demo lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the manager into bin/manager
	go build -ldflags '$(VERSION_LDFLAGS)' -o bin/manager .

run: build ## Run the manager against the current kubeconfig; ARGS adds flags
	hack/run.sh $(ARGS)

# It comes before any build, so that a machine that cannot have these learns it at once.
kubernetes:
	@hack/kubernetes.sh >/dev/null

test-bed: kubernetes ## Fetch and build what the tests run: kube-apiserver, etcd and the managers
	@echo 'Preparing the test bed. The first build takes several minutes.'
	@hack/progress.sh go build -o bin/bed/prepare ./test/bed/prepare
	@bin/bed/prepare

test: test-bed ## Run the unit tests, and the scenarios against the OpenStack simulator
	go test -timeout 25m $(TESTFLAGS) $(PACKAGES)

test-unit: ## Run the tests of the controllers and what they decide with, in under a minute; needs no test bed
	go test -short $(TESTFLAGS) $(UNIT_PACKAGES)

test-race: test-bed ## The same under the race detector, the manager included; needs a C compiler
	CGO_ENABLED=1 go test -race -timeout 60m $(TESTFLAGS) $(PACKAGES)

test-cloud: ## Run the scenarios on a real cloud: OS_CLOUD=<member> OS_ADMIN_CLOUD=<admin>
	@test -n '$(OS_CLOUD)' -a -n '$(OS_ADMIN_CLOUD)' || \
		{ echo 'Name two clouds.yaml entries: make test-cloud OS_CLOUD=<member> OS_ADMIN_CLOUD=<admin>' >&2; exit 2; }
	@$(MAKE) --no-print-directory test-bed
	OS_CLIENT_CONFIG_FILE='$(abspath $(or $(OS_CLIENT_CONFIG_FILE),$(wildcard clouds.yaml)))' \
		CANDOR_TEST_CLOUD='$(OS_CLOUD)' CANDOR_TEST_ADMIN_CLOUD='$(OS_ADMIN_CLOUD)' \
		go test -count 1 -p 1 -v -timeout 3h $(TESTFLAGS) ./test/scenarios ./test/simulator

demo: kubernetes ## Watch a cluster and its machines fail, explain themselves and recover; KEEP=1 stays up afterwards
	@echo 'Building the demo. The first build takes several minutes.'
	@hack/progress.sh go build -o bin/demo ./test/demo
	@exec bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

# The other modules under hack/ hold requirements and no code.
# Cached findings name their files by full path, so a cache that another checkout shares gives false ones.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/golangci-lint-cache
lint: ## Run golangci-lint on every module, installing it under bin/ if need be, and actionlint
	go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
	linter=$$(hack/golangci-lint.sh) && "$$linter" run ./... && cd hack/release && "$$linter" run ./...

clean: ## Remove everything that was built or fetched
	rm -rf bin out

include $(wildcard hack/make/*.mk)

# Without a tag, the image is tagged after VERSION. To push it, start the name with a registry's host.
IMAGE ?= capo-candor/candor
# For an image of both architectures: make image ARCHES='amd64 arm64'
ARCHES ?= amd64
OUT ?= out
# The plugin's platforms. Each takes minutes to compile the first time.
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
# Where the files will be published, for the krew manifest.
DOWNLOADS ?= https://github.com/capo-candor/candor/releases/download/$(VERSION)

# Both come from the commit, so that one commit always gives one image.
REVISION ?= $(shell git describe --always --dirty --abbrev=40 --exclude='*' 2>/dev/null)
SOURCE_DATE_EPOCH ?= $(or $(shell git log -1 --format=%ct 2>/dev/null),0)

PACKAGER := bin/release/packager
MANAGERS := $(ARCHES:%=bin/release/manager-%)
PLUGINS := $(PLATFORMS:%=bin/release/plugin-%)
PACKAGER_FLAGS = -version '$(VERSION)' -image '$(IMAGE)' -out '$(OUT)' -revision '$(REVISION)' -created '$(SOURCE_DATE_EPOCH)'

# The go command knows best whether a binary is up to date.
.PHONY: image image-push release test-release test-compat vulncheck $(PACKAGER) $(MANAGERS) $(PLUGINS)

$(PACKAGER):
	go -C hack/release build -buildvcs=false -o ../../$@ .

$(MANAGERS): bin/release/manager-%:
	GOOS=linux GOARCH=$* go build -buildvcs=false -ldflags '-s -w $(VERSION_LDFLAGS)' -o $@ .

$(PLUGINS): bin/release/plugin-%:
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
		go build -buildvcs=false -ldflags '-s -w $(VERSION_LDFLAGS)' -o $@ ./cmd/kubectl-candor

image: $(PACKAGER) $(MANAGERS) ## Build the provider image into out/image.tar; needs no Docker
	$(PACKAGER) $(PACKAGER_FLAGS) image $(MANAGERS)

image-push: $(PACKAGER) $(MANAGERS) ## Build the image and push it: IMAGE=<host>/<name>
	$(PACKAGER) $(PACKAGER_FLAGS) push $(MANAGERS)

release: image wheel $(PLUGINS) ## Write the manifests, the plugin, the Magnum add-on, an SBOM and checksums into out/
	$(PACKAGER) $(PACKAGER_FLAGS) -plugins '$(PLUGINS)' -downloads '$(DOWNLOADS)' release $(MANAGERS)

vulncheck: build ## Run govulncheck on the manager
	hack/vulncheck.sh bin/manager

test-release: test-bed ## Install, upgrade, roll back and move the release with clusterctl, and install its plugin with krew
	$(MAKE) --no-print-directory release PLATFORMS="$$(go env GOOS)-$$(go env GOARCH)"
	go -C hack/release test -count 1 ./...
	CANDOR_TEST_RELEASE='$(abspath $(OUT))' CANDOR_TEST_VERSION='$(VERSION)' CANDOR_TEST_DOWNLOADS='$(DOWNLOADS)' \
		go test -tags release -count 1 -parallel 16 -timeout 20m $(TESTFLAGS) ./test/release

test-compat: test-bed ## Run the core scenarios against newer Cluster API releases; builds each first
	go test -tags compat -count 1 -parallel 16 -v -timeout 90m $(TESTFLAGS) ./hack/compat

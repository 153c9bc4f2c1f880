.PHONY: wheel test-magnum test-magnum-unit lint-magnum

# Each recipe starts with this: it puts the Python tools first on PATH, installing them if need be.
IN_MAGNUM = tools=$$(contrib/magnum/tools.sh test) && PATH="$$tools:$$PATH" && cd contrib/magnum
# How many of test-magnum's cases run at once.
MAGNUM_PARALLEL ?= 3

wheel: ## Build the Magnum add-on into out/
	SOURCE_DATE_EPOCH='$(SOURCE_DATE_EPOCH)' contrib/magnum/wheel.sh '$(VERSION)' '$(OUT)'

test-magnum-unit: ## Run the Magnum add-on's unit tests, on a real kube-apiserver
	go build -o bin/magnum-bed ./test/magnum
	$(IN_MAGNUM) && pytest $(TESTFLAGS)

lint-magnum: ## Run ruff and mypy on the Magnum add-on
	$(IN_MAGNUM) && ruff check . && ruff format --check . && mypy

# pytest ends with 5 if TESTFLAGS leaves it nothing to run, which may hold for one of the two runs.
test-magnum: ## Run the add-on's cases on a real Magnum: OS_CLOUD=<member> OS_ADMIN_CLOUD=<admin>
	@test -n '$(OS_CLOUD)' -a -n '$(OS_ADMIN_CLOUD)' || \
		{ echo 'Name two clouds.yaml entries: make test-magnum OS_CLOUD=<member> OS_ADMIN_CLOUD=<admin>' >&2; exit 2; }
	export OS_CLIENT_CONFIG_FILE='$(abspath $(or $(OS_CLIENT_CONFIG_FILE),$(wildcard clouds.yaml)))' \
		CANDOR_TEST_CLOUD='$(OS_CLOUD)' CANDOR_TEST_ADMIN_CLOUD='$(OS_ADMIN_CLOUD)' && $(IN_MAGNUM) || exit; \
		pytest acceptance -v -rs -m 'not disruptive' -n $(MAGNUM_PARALLEL) --maxschedchunk 1 $(TESTFLAGS); first=$$?; \
		pytest acceptance -v -rs -m disruptive $(TESTFLAGS); \
		case $$first$$? in 00 | 05 | 50) ;; *) exit 1 ;; esac

.PHONY: soak

HISTORIES ?= 10000
# A new range of seeds for each run. A failure prints the command that repeats it.
SEED ?= $(shell date +%s)00000
# In one of so many histories the manager is restarted before every reconcile.
RESTARTS ?= 4

soak: ## Play 10,000 random histories in virtual time; SEED and HISTORIES pick others
	go test -count 1 -v -timeout 0 -run '^TestHistories$$' ./test/soak -args -histories $(HISTORIES) -seed $(SEED) -restarts $(RESTARTS)

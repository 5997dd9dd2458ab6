.DEFAULT_GOAL := help

.PHONY: help
help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# Without its debug pages gRPC needs no templates, and the linker can drop unused methods.
.PHONY: build
build: ## Build the commands into bin/
	CGO_ENABLED=0 go build -tags grpcnotrace -o bin/ ./cmd/...

.PHONY: packages
packages: ## Install the Debian packages that tests and the lab lack
	@scripts/install-packages

# Tests mostly wait for servers, so more packages run at once than there are cores.
# Vetting is left to `make lint`, since the race build would analyse every dependency again.
.PHONY: test
test: packages ## Run every test against real servers, with the race detector
	TICKETLOCK_REQUIRE_SERVERS=1 go test -race -count=1 -vet=off -p 4 -parallel 4 -timeout 12m ./...

.PHONY: test-names
test-names: packages ## Lock a million names on each backend, and see that nothing is left
	TICKETLOCK_REQUIRE_SERVERS=1 TICKETLOCK_TEST_NAMES=1000000 go test -count=1 -p 1 -timeout 1h -v \
		-run '(Conformance|Conforms)$$/ManyNamesLeaveNothing' ./lock/memory ./lock/zookeeper ./lock/redis ./lock/sql

VERSIONS := valkey redis8 postgres18 mysql
REDIS_SUITES := ./internal/connect/redisconn ./lock/redis ./lock/fence ./internal/ticketd/ledger/redisledger
SQL_SUITES := ./lock/sql ./lock/fence ./internal/ticketd/ledger/sqlledger

.PHONY: test-versions $(VERSIONS:%=test-%)
test-versions: $(VERSIONS:%=test-%) ## Run the lock and store suites on Valkey, Redis 8, PostgreSQL 18 and MySQL (needs micromamba)
test-valkey test-redis8: SUITES = $(REDIS_SUITES)
test-postgres18 test-mysql: SUITES = $(SQL_SUITES)
$(VERSIONS:%=test-%): test-%: packages
	servers=$$(scripts/install-servers $*) && TICKETLOCK_SERVER_PATH=$$servers TICKETLOCK_REQUIRE_SERVERS=1 \
		go test -count=1 -vet=off -p 4 -parallel 4 -timeout 12m $(ARGS) $(SUITES)

SIMULATE ?= 10m
.PHONY: simulate
simulate: ## Run the lock's core on a hostile backend; SIMULATE=1h for longer
	go test ./lock -run '^TestSimulation$$' -timeout 0 -simulate $(SIMULATE)

.PHONY: lint
lint: ## Run golangci-lint and go vet
	linter=$$(scripts/find-linter) && "$$linter" run ./...
	go vet ./...

.PHONY: bench-cli
bench-cli: ## Time ticketlock run beside etcdctl lock (needs hyperfine, etcd-server, etcd-client)
	CGO_ENABLED=0 TICKETLOCK_REQUIRE_SERVERS=1 go test ./cmd/ticketlock -run '^$$' -bench BesideEtcdctl -benchtime 1x

.PHONY: ladder
ladder: packages build ## Show how weaker designs oversell; writes bin/ladder.html
	bin/ticketlab ladder --html bin/ladder.html $(ARGS)

.PHONY: bench
bench: packages build ## Measure ticketlock beside its peers; ARGS=sell picks workloads
	bin/ticketlab bench $(ARGS)

.PHONY: cluster
cluster: packages build ## Run ZooKeeper, Redis, three replicas and nginx until Ctrl-C
	bin/ticketlab cluster $(ARGS)

.PHONY: dist
dist: ## Build release archives and checksums into dist/; takes VERSION and PLATFORMS
	scripts/dist

.PHONY: chaos
chaos: packages build ## Run locks and sales under random faults; ARGS='--duration 45m' for longer
	bin/ticketlab chaos --evidence bin $(ARGS)

.PHONY: cutoff
cutoff: packages build ## Cut a holder's ZooKeeper server off from its leader, beside Curator
	bin/ticketlab cutoff $(ARGS)

.PHONY: soak
soak: packages build ## Sell for ten minutes, and check that memory stays flat
	bin/ticketlab soak $(ARGS)

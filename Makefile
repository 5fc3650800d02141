PREFIX ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# What make dist builds, the agents' architectures that each target can serve, and where the files go.
TARGETS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
EXECUTORS ?= amd64 arm64
DIST ?= dist
# How many seeds make soak simulates. SEED=N replays one instead, with its trace.
SEEDS ?= 10000

# Both programs are static: the executor must start in any image.
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
PROTOC = protoc --plugin=protoc-gen-go="$$(go tool -n protoc-gen-go)" --go_opt=paths=source_relative

.PHONY: build install dist demo test soak bench fuzz e2e-mesos chaos lint generate openapi clean

build:
	$(BUILD) -o bin/ ./framework/cmd/tfmesos ./executor/cmd/tfmesos-executor
	ln -sf tfmesos bin/tfrun

# An executor for agents of another architecture, such as bin/tfmesos-executor-arm64.
bin/tfmesos-executor-%: build
	GOARCH=$* $(BUILD) -o $@ ./executor/cmd/tfmesos-executor

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/tfmesos bin/tfmesos-executor* '$(DESTDIR)$(PREFIX)/bin'
	ln -sf tfmesos '$(DESTDIR)$(PREFIX)/bin/tfrun'

dist:
	@VERSION='$(VERSION)' TARGETS='$(TARGETS)' EXECUTORS='$(EXECUTORS)' DIST='$(DIST)' packaging/dist.sh

demo: build
	scripts/demo.sh

test:
	scripts/test.sh ./...

soak:
	go test -count=1 -timeout 0 -v ./framework/internal/simulation \
		$(if $(SEED),-run '^TestSeeds$$' -seed $(SEED),-run '^Test(Seeds|PlantedBugs)$$' -seeds $(SEEDS) -plant)

fuzz:
	scripts/fuzz.sh '$(or $(FUZZTIME),5s)' '$(FUZZ)'

# TRACE is a folder with Alibaba's trace. MESOS_BIN adds the times on real Mesos. BENCH has more flags: see -help.
bench:
	go run ./framework/internal/bench -trace '$(TRACE)' $(BENCH)
	$(if $(MESOS_BIN),MESOS_BIN='$(abspath $(MESOS_BIN))') TFMESOS_TEST_PYTHON=$$(scripts/tensorflow.sh) \
		go test ./e2e -run '^$$' -bench 'SubmitToFinished|Turnaround|Check|ShortTasks' -benchtime 9x -v
	go test ./e2e -run '^$$' -bench 'WaitingFor|FollowingOne' -benchtime 1x
	$(if $(MESOS_BIN),MESOS_BIN='$(abspath $(MESOS_BIN))') go test ./e2e -run '^$$' -bench Outputs -benchtime 1x -timeout 30m -v

e2e-mesos:
	@test -n '$(MESOS_BIN)' || { echo 'usage: make e2e-mesos MESOS_BIN=DIR, where DIR holds mesos-master and mesos-agent' >&2; exit 2; }
	MESOS_BIN='$(abspath $(MESOS_BIN))' scripts/test.sh --strict -run '/^mesos$$|CheckCanFail//^mesos$$' ./e2e

# e2e-mesos runs a short one. SEED chooses the kills.
chaos:
	@test -n '$(MESOS_BIN)' || { echo 'usage: make chaos MESOS_BIN=DIR [SEED=N]' >&2; exit 2; }
	MESOS_BIN='$(abspath $(MESOS_BIN))' go test ./e2e -count=1 -timeout 30m -v -run '^TestRandomKills$$' -kills 50 -kill-seed $(or $(SEED),1)

openapi:
	go test -count=1 ./framework/internal/api -run OpenAPI -write-openapi

lint:
	golangci-lint run
	ruff check .
	mypy --strict $$(git ls-files '*.py' | grep -v /testdata/)
	git grep -lIE '^#!.*\b(ba)?sh$$' -- ':!*.go' ':!*.md' | xargs shellcheck --external-sources
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go vet -trimpath ./framework/cmd/tfmesos
	cd vagrant && VAGRANT_CHECKPOINT_DISABLE=1 vagrant validate --ignore-provider
	go mod tidy -diff
	@out=$$(mktemp -d) && $(PROTOC) --go_out="$$out" proto/*.proto && \
	for file in proto/*.pb.go; do \
		diff -I '^//.*protoc' "$$file" "$$out/$$file" || { echo "$$file is stale: run make generate" >&2; exit 1; }; \
	done && rm -r "$$out"

generate:
	$(PROTOC) --go_out=. proto/*.proto

clean:
	rm -rf bin dist .cache

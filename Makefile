PYTHON ?= python3
BIN := .venv/bin
BUF := .tools/node_modules/.bin/buf
# Stubs run on any gRPC and protobuf at least as new as their generator's, so it is the lowest that pyproject allows.
GRPC_TOOLS := 1.66.2
PROTOC := .tools/grpcio-tools-$(GRPC_TOOLS)
PROTOS := $(wildcard proto/horoball/v1/*.proto)
PROTO_OUT ?= core
WEB := web/horoball_web

.PHONY: setup demo test test-slow faults faults-web lint messages proto proto-baseline pins

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	PYTHON=$(PYTHON) deploy/install .venv dev --editable
	touch $@ .venv/.installed-for-demo

.venv/.installed-for-demo: pyproject.toml constraints.txt
	PYTHON=$(PYTHON) deploy/install .venv simulator --editable
	touch $@

demo: .venv/.installed-for-demo
	rm -rf demo
	$(BIN)/horoball demo --out demo

test: setup
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile -m 'not slow'

test-slow: setup
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile -m 'slow and not faults'

faults: setup
	bash -c 'source .ci/postgres && $(BIN)/pytest --quiet -rP --show-capture stdout --numprocesses 6 \
		-m faults tests/operations/test_faults.py'

faults-web: setup
	$(BIN)/pytest --quiet -rP --show-capture stdout --numprocesses 4 -m faults tests/web/test_kills.py

lint: setup $(BUF) $(WEB)/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent --prefix $(WEB) lint
	$(BUF) lint
	$(BUF) breaking --against proto/released.binpb
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) --silent proto PROTO_OUT="$$fresh" \
		&& diff -r -x __init__.py -x __pycache__ "$$fresh/horoball/v1" core/horoball/v1

# After a change to what the app or the SDK says, and again after translating it in the .po files.
messages: setup
	$(BIN)/python -m tests.messages

proto: $(PROTOC)
	PYTHONPATH=$(PROTOC) $(BIN)/python -m grpc_tools.protoc -Iproto \
		--plugin=$(BIN)/protoc-gen-mypy --plugin=$(BIN)/protoc-gen-mypy_grpc \
		--python_out=$(PROTO_OUT) --grpc_python_out=$(PROTO_OUT) \
		--mypy_out=quiet:$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT) $(PROTOS)

# At a release: from then on `make lint` refuses any change that would break its clients.
proto-baseline: $(BUF)
	$(BUF) build --exclude-source-info --output proto/released.binpb

pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(PROTOC):
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --target $@ grpcio-tools==$(GRPC_TOOLS)

$(WEB)/node_modules/.installed: $(WEB)/package.json $(WEB)/package-lock.json
	npm ci --silent --ignore-scripts --prefix $(WEB)
	touch $@

$(BUF):
	npm install --silent --no-save --prefix .tools @bufbuild/buf@1.75.0

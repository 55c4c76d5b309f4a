PYTHON ?= python3
BIN := .venv/bin
PROTOS := $(wildcard proto/horoball/v1/*.proto)
PROTO_OUT ?= core

.PHONY: proto

proto:
	$(BIN)/python -m grpc_tools.protoc -Iproto \
		--plugin=$(BIN)/protoc-gen-mypy --plugin=$(BIN)/protoc-gen-mypy_grpc \
		--python_out=$(PROTO_OUT) --grpc_python_out=$(PROTO_OUT) \
		--mypy_out=quiet:$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT) $(PROTOS)

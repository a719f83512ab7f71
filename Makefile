PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
BUILD_INPUTS := pyproject.toml setup.py constraints.txt $(shell find service -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup
SECONDS ?= 600

.PHONY: run test exact lint sanitize fuzz benchmark load proto clean

run: .venv/runtime  ## Serve. Pass options as ARGS="--port 9000".
	$(BIN)/tokenserve serve $(ARGS)

test: .venv/tests
	$(PYTEST) $(ARGS)

exact: .venv/tests  ## The whole corpus in TOKENSERVE_TEST_DATA, and every code point.
	$(PYTEST) --full tests/engine

lint: .venv/tests .venv/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	find service -name "*.pyx" -o -name "*.pxd" | PATH="$(BIN):$$PATH" xargs $(BIN)/cython-lint
	PYTHONPATH=service $(BIN)/lint-imports

sanitize: .venv/tests  ## The engine's tests under AddressSanitizer and UBSan.
	env -u TOKENSERVE_TEST_DATA scripts/sanitized -m pytest --numprocesses 2 --dist loadgroup --capture sys \
		tests/engine tests/training

fuzz: .venv/tests
	scripts/sanitized -m tests.fuzz readers --seconds $(SECONDS)
	scripts/sanitized -m tests.fuzz kernels --seconds $(SECONDS)

benchmark: .venv/tests  ## For example: make benchmark ARGS="folder-of-text"
	$(BIN)/python -m load.library $(ARGS)

load: .venv/tests  ## For example: make load ARGS="folder-of-text --seconds 600"
	$(BIN)/python -m load.soak $(ARGS)

proto: .venv/tests
	$(BIN)/python -m grpc_tools.protoc -Iservice --python_out=service --pyi_out=service service/tokenserve/rpc/v1/tokenizer.proto

clean:
	rm -rf .venv build load/.peers
	find service -name '*.so' -delete

.venv/runtime: $(BUILD_INPUTS)
	@$(PYTHON) -c 'import sys; sys.exit("tokenserve needs Python 3.11 or later; try make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@echo "Installing dependencies and compiling the engine; this takes a minute or two."
	$(INSTALL) --editable .
	touch $@

.venv/tests .venv/linters: .venv/%: pyproject.toml constraints.txt | .venv/runtime
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["dependency-groups"]["$*"], sep="\n")' > $@.txt
	$(INSTALL) --requirement $@.txt
	touch $@

PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := install --quiet --disable-pip-version-check --constraint constraints.txt
INSTALL := $(BIN)/python -m pip $(PIP_INSTALL)
CYTHON := $(shell find service -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
# A Python module that has a .pxd file beside it is compiled too.
BUILD_INPUTS := pyproject.toml setup.py constraints.txt $(CYTHON) $(wildcard $(CYTHON:.pxd=.py))
# The times of files do not show that a source has been moved or deleted, but importing tokenserve does.
OUTDATED := $(shell $(BIN)/python -c 'import tokenserve' 2>/dev/null || echo outdated)
# Writes one of pyproject.toml's lists of requirements to the target's .txt file.
list = $(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))$(1), sep="\n")' > $@.txt
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup
SECONDS ?= 600
LLAMA_CPP := build/llama.cpp/lib/libllama.so
export LLAMA_CPP_LIBRARY ?= $(abspath $(firstword $(wildcard build/llama.cpp-current/bin/libllama.so $(LLAMA_CPP))))
# The tests start hundreds of processes, each of which would otherwise compile the package again.
unexport PYTHONDONTWRITEBYTECODE
VLLM := vllm==0.35.*
# Wheels are built for each Python from 3.11 on that pyenv has, or else for PYTHON.
PYTHONS ?= $(or $(wildcard $(shell pyenv root 2>/dev/null)/versions/3.1[1-9].*[0-9]/bin/python),$(PYTHON))
RELEASE := 36e4fed0c3020888a78be3d5f254efac81735728

# Runs the tests in the folder that has the target's name, with the packages that it lists on top of the project's.
define test_with_own_packages
test -x build/$@/bin/python || $(BIN)/python -m venv build/$@
$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
	> "$$(build/$@/bin/python -c 'import site; print(site.getsitepackages()[0])')/project.pth"
build/$@/bin/python -m pip install --quiet --requirement tests/$@/requirements.txt
build/$@/bin/python -m pytest tests/$@ $(ARGS)
endef

.PHONY: run compile modules outdated test slow exact images agreement classes tiktoken recipes callers trainers typescript grpc-clients lowest beside-vllm compatible wheels deployment llama-cpp llama-cpp-current release-guard released lint sanitize threads aarch64 fuzz benchmark faults load proto clean

run: .venv/server  ## Serve. Pass options as ARGS="--port 9000".
	$(BIN)/tokenserve serve $(ARGS)

compile: .venv/runtime  ## Build the compiled modules that are missing or whose sources have changed.

test: .venv/tests
	$(PYTEST) -m 'not slow' $(ARGS)

slow: .venv/tests  ## The few long tests that `make test` leaves out.
	$(BIN)/pytest -m slow $(SLOW) $(ARGS)

exact: .venv/tests  ## The whole corpus in TOKENSERVE_TEST_DATA, and every code point.
	$(PYTEST) --full tests/engine tests/formats/test_gguf.py

images: .venv/tests  ## vLLM's recorded answers to chats with images: make images FOLDERS=folder-of-model-folders
	TOKENSERVE_VISION_FOLDERS=$(or $(FOLDERS),$(error set FOLDERS)) $(BIN)/pytest -m slow tests/chat/images $(ARGS)

agreement: .venv/tests  ## Compare with a running vLLM: make agreement ARGS="http://127.0.0.1:8100 model-folder"
	$(BIN)/python -m load.agreement $(ARGS)

classes: .venv/tests  ## Every tokenizer class of transformers, as 4.57 and 5 save them, against AutoTokenizer.
	test -x build/transformers-4/bin/python || $(BIN)/python -m venv build/transformers-4
	build/transformers-4/bin/python -m pip install --quiet 'transformers==4.57.*' sentencepiece protobuf
	$(BIN)/python -m load.classes build/transformers-4/bin/python $(ARGS)

tiktoken: .venv/tests  ## tiktoken's own tests, with the process accelerated, for each version that is.
	PYTHON=$(BIN)/python scripts/check_tiktoken $(ARGS)

recipes: .venv/tests  ## The manual's recipes for Ray, on two nodes on loopback, and for LangChain and LlamaIndex.
	$(test_with_own_packages)

callers: .venv/tests  ## LiteLLM, LangChain, datasets, transformers, sentence-transformers and TRL, plain and accelerated.
	$(test_with_own_packages)

trainers: .venv/tests  ## Megatron's reader and TRL's collator, on the files that `tokenserve encode` writes.
	$(test_with_own_packages)

typescript: .venv/tests  ## Generate two TypeScript clients, compile them and run them. It needs Node 20.19 or later.
	mkdir -p build/typescript
	cp tests/typescript/package.json build/typescript
	cd build/typescript && npm install --no-package-lock --ignore-scripts --no-audit --no-fund --no-update-notifier
	$(BIN)/pytest tests/typescript $(ARGS)

grpc-clients: .venv/tests  ## grpc-js and grpcurl, with and without TLS. It needs Node, and micromamba or grpcurl.
	mkdir -p build/grpc-clients
	cp tests/grpc_clients/package.json build/grpc-clients
	cd build/grpc-clients && npm install --no-package-lock --ignore-scripts --no-audit --no-fund --no-update-notifier
	PATH="$$PATH:$(abspath build/grpcurl/bin)"; command -v grpcurl \
		|| micromamba create --quiet --yes --prefix $(abspath build/grpcurl) --channel conda-forge grpcurl; \
		$(BIN)/pytest tests/grpc_clients $(ARGS)

lowest:  ## Build and test with every dependency at its stated lower bound. PYTHON=python3.12 includes the extra `claude`.
	mkdir -p build/lowest
	$(PYTHON) scripts/lowest_versions.py > build/lowest/pins.txt
	scripts/check_versions $(PYTHON) build/lowest $(ARGS)

beside-vllm:  ## Build and test with the versions that installing vLLM forces. It does not install vLLM.
	mkdir -p build/beside-vllm
	scripts/resolve_with $(PYTHON) '$(VLLM)' > build/beside-vllm/pins.txt
	scripts/check_versions $(PYTHON) build/beside-vllm $(ARGS)

compatible:  ## Check that the dependencies resolve together with each of these packages.
	for package in '$(VLLM)' 'litellm[proxy]' trl sentence-transformers; do \
		scripts/resolve_with $(PYTHON) "$$package" | grep "^$${package%%[=[]*}==" || exit 1; done

wheels:  ## Build manylinux wheels and the sdist in dist/, and try the wheels. For example, PYTHONS="python3.12 python3.13".
	scripts/build_wheels $(PYTHONS)

deployment: .venv/tests  ## Check deploy/. It needs kubectl, prometheus and promtool, and no cluster.
	test -x build/manifests/bin/python || $(BIN)/python -m venv build/manifests
	build/manifests/bin/python -m pip install --quiet 'kubernetes-validate==1.37.*'
	PATH="$$PATH:$(abspath build/manifests/bin)" scripts/check_manifests
	CI=true $(BIN)/pytest tests/deploy $(ARGS)

llama-cpp:  ## Installs the llama.cpp that the tests of GGUF files compare with. It needs micromamba.
	test -e $(LLAMA_CPP) || micromamba create --quiet --yes --prefix $(abspath build/llama.cpp) --channel conda-forge 'llama.cpp=9222=cpu*'

llama-cpp-current:  ## Builds the newer llama.cpp that tokenserve follows, with its server. It needs cmake.
	PYTHON=$(PYTHON) scripts/build_llama_cpp build/llama.cpp-current

release-guard: .venv/tests released  ## Compare the working tree with the released commit.
	$(BIN)/pytest tests/release $(ARGS)

released: build/release/$(RELEASE)

lint: .venv/tests .venv/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	find service -name "*.pyx" -o -name "*.pxd" | PATH="$(BIN):$$PATH" xargs $(BIN)/cython-lint
	PYTHONPATH=service $(BIN)/lint-imports

sanitize: .venv/tests  ## The engine's tests under AddressSanitizer and UBSan.
	env -u TOKENSERVE_TEST_DATA scripts/sanitized -m pytest --numprocesses 2 --dist loadgroup --capture sys \
		tests/engine tests/training $(ARGS)

threads: .venv/tests  ## Threads fill and renew the word cache under ThreadSanitizer.
	scripts/sanitized --threads -m pytest --capture sys tests/engine/test_word_cache.py -k threads

aarch64: .venv/tests  ## The engine's, training's and formats' tests on an emulated ARM CPU. It needs Debian 12.
	PYTHON=$(BIN)/python scripts/aarch64 -m pytest --numprocesses 2 --dist loadgroup -ra -m 'not slow' \
		tests/engine tests/training tests/formats $(ARGS)

fuzz: .venv/tests
	scripts/sanitized -m tests.fuzz readers --seconds $(SECONDS)
	scripts/sanitized -m tests.fuzz kernels --seconds $(SECONDS)
	scripts/sanitized -m tests.fuzz grpc --seconds $(SECONDS)

benchmark: .venv/tests  ## For example: make benchmark ARGS="folder-of-text"
	$(BIN)/python -m load.library $(ARGS)

faults: .venv/tests  ## A worker's memory and waits under hostile traffic.
	$(BIN)/python -m load.faults $(ARGS)

load: .venv/tests  ## For example: make load ARGS="folder-of-text --seconds 600"
	$(BIN)/python -m load.soak $(ARGS)

# The generated code refuses any protobuf older than its generator's, so this one matches our lower bound.
proto:
	test -x build/protoc/bin/python || $(PYTHON) -m venv build/protoc
	build/protoc/bin/python -m pip install --quiet grpcio-tools==1.71.0
	build/protoc/bin/python -m grpc_tools.protoc -Iservice --python_out=service service/tokenserve/serving/grpc/v1/tokenizer.proto
	cd service/tokenserve/serving/grpc/standard && $(abspath build/protoc/bin/python) -m grpc_tools.protoc -I. \
		--descriptor_set_out=descriptors.binpb health.proto reflection.proto

clean:
	rm -rf .venv build dist load/.peers service/.compiled.*
	find service -name '*.so' -delete

# Compiling keeps the cores busy while pip waits for its downloads.
.venv/runtime .venv/server: $(BUILD_INPUTS) $(OUTDATED) .venv/build-tools
	@SERVER_ONLY=$(findstring server,$@) $(MAKE) --no-print-directory --jobs 2 .venv/dependencies modules
	touch $@ .venv/server

modules: .venv/build-tools
	PYTHONWARNINGS='ignore:Editable installation' $(INSTALL) --no-build-isolation --no-deps --editable .

# A recent pip does half the work of the one that comes with Python 3.11. Installing that one first would take several
# seconds, so it is done only if PYTHON has no pip that can do the job.
.venv/build-tools: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("tokenserve needs Python 3.11 or later; try make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	@test -x $(BIN)/python || echo "Installing dependencies and compiling the engine. This takes a minute or two on two cores."
	test -x $(BIN)/python || $(PYTHON) -m venv --without-pip .venv
	@$(call list,["build-system"]["requires"])
	@echo 'pip>=25' >> $@.txt
	$(PYTHON) -m pip --python $(BIN)/python $(PIP_INSTALL) --no-compile --requirement $@.txt 2>/dev/null \
		|| { $(BIN)/python -m ensurepip --default-pip && $(INSTALL) --no-compile --requirement $@.txt; }
	touch $@

# Python compiles the modules that are used as it first imports them, which is much less work than pip's compiling all.
.venv/dependencies: pyproject.toml constraints.txt
	@$(call list,["project"]["dependencies"])
	$(INSTALL) --no-compile --requirement $@.txt
	touch $@

.venv/tests .venv/linters: .venv/%: pyproject.toml constraints.txt | .venv/runtime
	@$(call list,["dependency-groups"]["$*"])
	$(INSTALL) --requirement $@.txt
	touch $@

# The stamp is named after the commit, so the release is built once, and again only when RELEASE changes.
# It gets the same Python as the tests, and ctok where they have it, because ctok changes Claude's counts.
build/release/$(RELEASE): | .venv/runtime
	@git cat-file -e $(RELEASE) 2>/dev/null || git fetch --quiet origin $(RELEASE) || { \
		echo "The released commit $(RELEASE) is not in this clone, and origin did not supply it." >&2; \
		echo "Run this in a full clone; git fetch --unshallow completes a shallow one." >&2; exit 1; }
	rm -rf build/release
	mkdir -p build/release/source
	git archive --output build/release/source.tar $(RELEASE)
	tar -xf build/release/source.tar -C build/release/source
	$(BIN)/python -m venv build/release/venv
	@echo "Installing and compiling the released commit; this takes a minute or two."
	env -u PYTHONPATH build/release/venv/bin/python -m pip install --quiet --disable-pip-version-check \
		--constraint build/release/source/constraints.txt './build/release/source[claude]'
	rm -rf build/release/source build/release/source.tar
	touch $@

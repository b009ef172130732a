# `make help` lists the targets. `make` alone installs nothing.

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
# Empty for the normal build, or one of asan, tsan and fuzz, each with a build folder of its own.
SANITIZE ?=
BUILD ?= build$(if $(SANITIZE),/$(SANITIZE))
CFLAGS ?= -O3 -g
PYTHON ?= python3
PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy
PROTOC ?= protoc-c
# Where the sources that PROTOC writes go.
GENERATED ?= build/generated
# A literal comma would end an argument of $(if ...).
comma := ,
JOBS := $(shell nproc)

# Debian renamed msgpack's C library after release 12, and Ubuntu after 22.04.
MSGPACK = $(shell $(PKG_CONFIG) --exists msgpack-c && echo msgpack-c || echo msgpack)
# The libraries that we link with, by their names in pkg-config.
CLIENT_DEPENDENCIES = libzmq $(MSGPACK) jansson libutf8proc
DAEMON_DEPENDENCIES = $(CLIENT_DEPENDENCIES) libuv yaml-0.1 libarchive zlib liblzma libzstd libxxhash \
	libprotobuf-c libsystemd libmicrohttpd simdjson

# The Debian packages that each group of targets installs.
BUILD_PACKAGES = gcc g++ libc6-dev pkg-config libuv1-dev libzmq3-dev libjemalloc-dev libyaml-dev \
	libarchive-dev zlib1g-dev libxxhash-dev libjansson-dev libutf8proc-dev libmsgpack-dev python3-venv \
	libprotobuf-c-dev protobuf-c-compiler libsystemd-dev libmicrohttpd-dev libbz2-dev liblzma-dev \
	libzstd-dev libsimdjson-dev
TEST_PACKAGES = libcmocka-dev zstd
SERVICE_PACKAGES = systemd util-linux mount git man-db python3-msgpack python3-numpy python3-zmq
RELEASE_PACKAGES = git
CLUSTER_PACKAGES = iproute2 nftables
FUZZ_PACKAGES = $(TEST_PACKAGES) clang
# libFuzzer has a package of its own, except on Ubuntu 22.04. The shell expands this.
LIBFUZZER_PACKAGE = $$(apt-cache pkgnames libclang-rt-dev | grep -x libclang-rt-dev)
LINT_PACKAGES = clang-format clang-tidy
CROSS_PACKAGES = gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user

SANITIZE_asan = -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_fuzz = $(SANITIZE_asan) -fsanitize=fuzzer-no-link
SANITIZE_tsan = -O1 -fsanitize=thread
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
# A batch must have the same bytes on every CPU. So no fused multiply-add, and no SLP vectorizer:
# for aarch64, that of GCC 12 gets the sign of a sum of comparisons wrong.
C_FLAGS = -std=gnu11 -D_GNU_SOURCE -DFEEDERD_VERSION=\"$(VERSION)\" -Isrc -Iinclude -I$(GENERATED) -pthread -fPIC \
	-fvisibility=hidden -ffp-contract=off -fno-tree-slp-vectorize -fstack-protector-strong $(WARNINGS) $(CPPFLAGS)
LINK = $(CC) $(CFLAGS) $(SANITIZE_$(SANITIZE)) -pthread -Wl,--as-needed $(LDFLAGS)
# $(call libraries,NAMES) gives the linker flags for those pkg-config names.
libraries = $(shell $(PKG_CONFIG) --libs $(1)) -lm
# bzip2 has no pkg-config file on Debian, simdjson is called from C++, and glibc has dlopen in a
# library of its own before 2.34.
DAEMON_LIBRARIES = $(call libraries,$(DAEMON_DEPENDENCIES)) -lbz2 -lstdc++ -ldl
# The sanitizers must see every allocation, so those builds go without jemalloc.
ALLOCATOR = $(if $(SANITIZE),,$(call libraries,jemalloc))

# $(call objects,FOLDERS) gives the object files of all C sources in or below the folders.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(shell find $(1) -name '*.c')))
BASE := $(call objects,src/base)
CORE_FOLDERS = sample store wire source kinds batch config catalog net stream monitor daemon
JSON_PARSER = $(BUILD)/obj/src/source/formats/json/parser.o
# The daemon without its main(), so that tests and benchmark tools can link with it too.
CORE := $(filter-out %/main.o,$(call objects,$(CORE_FOLDERS:%=src/%))) \
	$(BUILD)/obj/$(GENERATED)/record.pb-c.o $(JSON_PARSER)
# libfeeder takes only the parts of base/ that it uses, to keep its dependencies few.
CLIENT := $(call objects,src/client src/wire) $(patsubst %,$(BUILD)/obj/src/base/%.o,array error number options fraction text)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*.c))
TEST_TOOLS := $(patsubst tests/support/tools/%.c,$(BUILD)/tests/%,$(wildcard tests/support/tools/*.c))
PRELOADS := $(patsubst tests/support/preload/%.c,$(BUILD)/tests/%.so,$(wildcard tests/support/preload/*.c))
C_FILES := $(shell find $(wildcard src include tests bench docs) -name '*.[ch]' -o -name '*.cc')

VENV = build/venv
TORCH_ENV = build/torch
# Put before a command, this makes tests and feederd.serve() start the daemon of this build.
WITH_DAEMON = FEEDERD_BIN=$(abspath $(BUILD))/bin/feederd

# The Parquet module is built against a system Arrow, or else the one inside a pyarrow wheel.
ifeq ($(shell $(PKG_CONFIG) --exists parquet 2>/dev/null && echo found),found)
ARROW_FLAGS := $(shell $(PKG_CONFIG) --cflags parquet)
ARROW_LIBRARIES := $(shell $(PKG_CONFIG) --libs parquet) -Wl,-rpath,$(shell $(PKG_CONFIG) --variable=libdir parquet)
else
FIND_PYARROW = -c 'import importlib.util as u; print(*u.find_spec("pyarrow").submodule_search_locations)' 2>/dev/null
PYARROW := $(shell $(VENV)/bin/python $(FIND_PYARROW) || $(PYTHON) $(FIND_PYARROW))
ARROW_FILES := $(if $(PYARROW),$(wildcard $(PYARROW)/libparquet.so.* $(PYARROW)/libarrow.so.*))
ARROW_FLAGS := -isystem $(PYARROW)/include
ARROW_LIBRARIES := $(if $(ARROW_FILES),$(ARROW_FILES) -Wl$(comma)-rpath$(comma)$(PYARROW))
endif
CXX_FLAGS = -Isrc -fPIC -fvisibility=hidden -Wall -Wextra $(WERROR)
JSON_FLAGS = $(CXX_FLAGS) -std=c++17 -DNDEBUG
PARQUET_FLAGS = $(CXX_FLAGS) $(ARROW_FLAGS) -std=c++20
PARQUET_SOURCES := $(wildcard src/source/formats/arrow/*.cc)
PARQUET_HEADERS := $(wildcard $(addprefix src/source/,formats/arrow/module*.h formats/arrow/abi.h io/objects/object_module.h))
PARQUET_OBJECTS := $(PARQUET_SOURCES:%.cc=$(BUILD)/obj/%.o)
PARQUET_MODULE = $(if $(ARROW_LIBRARIES),$(BUILD)/lib/feederd/parquet.so)

.PHONY: all help setup demo test-programs test test-torch test-asan test-tsan test-aarch64 test-service \
	test-cluster test-storm test-scale test-release soak fuzz bench bench-quick lint-tools lint lint-quick tidy format clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bin/feederd $(BUILD)/bin/feederctl $(BUILD)/lib/libfeeder.a $(BUILD)/lib/libfeeder.so \
	$(BUILD)/lib/pkgconfig/feeder.pc $(BUILD)/include/feeder.h $(PARQUET_MODULE)

help: ## list the targets
	@sed -n 's/^\([a-z0-9_.-]*\):.*## /\1\t/p' Makefile src/packaging/packaging.mk | expand -t 24
	@echo 'all (the default)       build the programs, libfeeder and, given Arrow, the Parquet module'

$(BUILD)/obj/%.o: %.c Makefile pyproject.toml | $(BUILD)/modules.flags
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) $(C_FLAGS) $$(cat $(BUILD)/modules.flags) $(CFLAGS) $(SANITIZE_$(SANITIZE)) -MMD -MP -c $< -o $@

# The compiler flags of the libraries. Making this file also checks that they are all installed.
$(BUILD)/modules.flags: Makefile
	@mkdir -p $(@D)
	@$(PKG_CONFIG) --cflags $(DAEMON_DEPENDENCIES) jemalloc >$@ && $(PROTOC) --version >/dev/null || \
		{ echo 'Libraries or protoc-c are missing. On Debian or Ubuntu, `make setup` installs them.' >&2; exit 1; }

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: src/source/formats/sparse/%.proto | $(BUILD)/modules.flags
	@mkdir -p $(@D)
	@$(PROTOC) -I$(<D) --c_out=$(@D) $<

$(BUILD)/obj/src/source/formats/sparse/recordio.o: $(GENERATED)/record.pb-c.h

$(JSON_PARSER): $(wildcard src/source/formats/json/parser.*) Makefile | $(BUILD)/modules.flags
	@mkdir -p $(@D)
	@echo "  CXX $<"
	@$(CXX) $(JSON_FLAGS) $$(cat $(BUILD)/modules.flags) $(CFLAGS) $(SANITIZE_$(SANITIZE)) -c $(filter %.cc,$^) -o $@

$(PARQUET_OBJECTS): $(BUILD)/obj/%.o: %.cc $(PARQUET_HEADERS) $(ARROW_FILES)
	@mkdir -p $(@D)
	@echo "  CXX $<"
	@$(CXX) $(PARQUET_FLAGS) -O2 -c $< -o $@

$(BUILD)/lib/feederd/parquet.so: $(PARQUET_OBJECTS)
	@mkdir -p $(@D)
	@$(CXX) -shared $^ $(LDFLAGS) $(ARROW_LIBRARIES) -o $@

$(BUILD)/bin/feederd: $(BUILD)/obj/src/daemon/main.o $(CORE) $(BASE)
	@mkdir -p $(@D)
	@echo "  LD $@"
	@$(LINK) $^ $(ALLOCATOR) $(DAEMON_LIBRARIES) -o $@

$(BUILD)/bin/feederctl: $(call objects,src/ctl) $(BASE) $(BUILD)/lib/libfeeder.a
	@mkdir -p $(@D)
	@echo "  LD $@"
	@$(LINK) $^ $(call libraries,$(CLIENT_DEPENDENCIES)) -o $@

# One object with its internal names made local, so that the static library exports only feeder_*.
$(BUILD)/lib/libfeeder.a: $(CLIENT)
	@mkdir -p $(@D)
	@$(CC) -r $^ -o $(BUILD)/obj/libfeeder.o
	@$(OBJCOPY) --localize-hidden $(BUILD)/obj/libfeeder.o
	@$(AR) rcs $@ $(BUILD)/obj/libfeeder.o

# With nodelete, dlclose leaves the code in place for a thread that is still resolving a name.
$(BUILD)/lib/libfeeder.so: $(CLIENT)
	@mkdir -p $(@D)
	@$(LINK) -shared -Wl,-soname,libfeeder.so.0,-z,nodelete $^ $(call libraries,$(CLIENT_DEPENDENCIES)) -o $@.0
	@ln -sf libfeeder.so.0 $@

$(BUILD)/lib/pkgconfig/feeder.pc: src/client/feeder.pc.in pyproject.toml
	@mkdir -p $(@D)
	@sed 's/@VERSION@/$(VERSION)/; s|@LIBRARIES@|$(call libraries,$(CLIENT_DEPENDENCIES))|' $< >$@

$(BUILD)/include/feeder.h: include/feeder.h
	@install -D -m 644 $< $@

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(CORE) $(BASE)
	@mkdir -p $(@D)
	@$(LINK) $^ $(DAEMON_LIBRARIES) $(call libraries,cmocka) -o $@

$(TEST_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/support/tools/%.o $(CORE) $(BASE) $(BUILD)/lib/libfeeder.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(DAEMON_LIBRARIES) -o $@

# Stand-ins for parts of the C library, which tests put in LD_PRELOAD.
$(PRELOADS): $(BUILD)/tests/%.so: tests/support/preload/%.c
	@mkdir -p $(@D)
	@$(CC) $(C_FLAGS) -fvisibility=default -shared $< -ldl -o $@

# fail_each makes each call of these functions fail in turn, through the linker's --wrap.
WRAPPED_FUNCTIONS = malloc calloc realloc reallocarray strdup strndup mmap pwrite fwrite mkostemp ftruncate \
	rename link fsync flock unlink
$(BUILD)/tests/fail_each: private LDFLAGS += $(WRAPPED_FUNCTIONS:%=-Wl,--wrap=%)

# The libFuzzer programs.
$(BUILD)/targets/%: $(BUILD)/obj/tests/system/fuzz/%.o $(CORE) $(BASE) $(call objects,src/client)
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer -fsanitize-link-c++-runtime $^ $(DAEMON_LIBRARIES) -o $@

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS) $(PRELOADS)

-include $(patsubst %.c,$(BUILD)/obj/%.d,$(filter %.c,$(C_FILES)))

# $(call need,PACKAGES) installs the Debian packages that are missing. Without dpkg it does nothing.
define need
	@command -v dpkg-query >/dev/null || exit 0; missing=; \
	for package in $(1); do \
		dpkg-query -W -f='$${Status}\n' $$package 2>/dev/null | grep -q 'ok installed' || missing="$$missing $$package"; \
	done; \
	[ -z "$$missing" ] || { \
		echo "Installing$$missing"; [ "$$(id -u)" = 0 ] || sudo=sudo; \
		$$sudo apt-get update -qq && $$sudo env DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends $$missing >/dev/null; }
endef

setup: ## install missing Debian or Ubuntu packages and a venv under build/, and build
	$(call need,$(BUILD_PACKAGES))
	@$(MAKE) -s $(VENV)/ready
	@$(MAKE) -s -j$(JOBS) all

$(VENV)/ready: pyproject.toml
	@echo "Setting up $(VENV)"
	$(PYTHON) -m venv $(VENV)
	FEEDERD_CLIENT_ONLY=1 $(VENV)/bin/pip install -q -e '.[test]'
	@ln -sf ../../bin/feederd ../../bin/feederctl $(VENV)/bin/
	@touch $@

# conda-forge has a small CPU build of PyTorch, whereas the one on PyPI brings several GB of CUDA along.
$(TORCH_ENV)/ready: pyproject.toml
	rm -rf $(TORCH_ENV)
	if command -v micromamba >/dev/null; \
	then micromamba create -y -q -p $(abspath $(TORCH_ENV)) -c conda-forge python=3.11 pip pytorch-cpu numpy; \
	else $(PYTHON) -m venv $(TORCH_ENV); fi
	FEEDERD_CLIENT_ONLY=1 $(TORCH_ENV)/bin/python -m pip install -q --root-user-action ignore -e '.[torch,jax,lightning,transformers]' pytest
	@touch $@

demo: setup ## train a small model on two ranks; DATA=ratings.csv takes your file
	@$(WITH_DAEMON) $(VENV)/bin/python docs/examples/demo.py $(if $(DATA),'$(DATA)') $(KEYS)

# `make test` leaves out test_NAME.py for each NAME here. These files need more than it installs or
# builds, so other targets run them.
FRAMEWORK_TESTS = torch gpu lightning transformers jax tokenizers encoders language_models
OWN_TARGETS = $(FRAMEWORK_TESTS) aarch64 systemd packages deployment cluster storm soak fuzz release

# Tests often wait, so one more process keeps the CPUs busy. The sanitizers leave them no time for that.
TEST_PROCESSES = $(if $(SANITIZE),$(JOBS),$$(($(JOBS) + 1)))

test: setup ## run the C and Python tests; T=WORD runs those with that in their name
	$(call need,$(TEST_PACKAGES))
	@$(MAKE) --no-print-directory -j$(JOBS) test-programs
	$(WITH_DAEMON) SANITIZE=$(SANITIZE) $(VENV)/bin/pytest $(OWN_TARGETS:%=--ignore-glob '*/test_%.py') \
		--ignore tests/scale --numprocesses $(TEST_PROCESSES) --maxprocesses 4 --dist loadfile \
		$(if $(T),-k '$(T)') $(PYTEST_FLAGS)

test-torch: setup $(TORCH_ENV)/ready ## test PyTorch, Lightning, Transformers and JAX, and download them
	$(WITH_DAEMON) $(TORCH_ENV)/bin/python -m pytest $(FRAMEWORK_TESTS:%=tests/clients/test_%.py) $(PYTEST_FLAGS)

# promtool is unpacked by hand, because installing its package would start a Prometheus server.
build/tools/promtool:
	mkdir -p $(@D) && cd $(@D) && apt-get download -qq prometheus && \
		dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components 3 ./usr/bin/promtool && rm *.deb

test-service: deb wheel build/tools/promtool $(VENV)/service-ready ## test the packages, the alerts and, as root, the units
	$(call need,$(SERVICE_PACKAGES) $(TEST_PACKAGES))
	@$(MAKE) -s -j$(JOBS) test-programs
	$(WITH_DAEMON) $(VENV)/bin/pytest $(patsubst %,tests/system/test_%.py,systemd packages deployment) $(PYTEST_FLAGS)

test-cluster: setup $(TORCH_ENV)/ready ## as root, test jobs and faults across network namespaces; FAULTS=200
	$(call need,$(CLUSTER_PACKAGES))
	$(WITH_DAEMON) $(TORCH_ENV)/bin/python -m pytest -s tests/system/test_cluster.py $(PYTEST_FLAGS)

test-storm: setup ## test every kind through seeded faults on one host; FAULTS=200
	$(WITH_DAEMON) $(VENV)/bin/pytest -s tests/system/test_storm.py $(PYTEST_FLAGS)

# A real S3 server. Without micromamba, the tests that need it are skipped.
build/s3/bin/minio:
	if command -v micromamba >/dev/null; then micromamba create -y -q -p $(abspath build/s3) -c conda-forge minio-server; fi

test-scale: setup build/s3/bin/minio $(VENV)/ray-ready ## test object storage, Ray and cold indexes, and download MinIO and Ray
	@$(MAKE) -s -j$(JOBS) test-programs
	$(WITH_DAEMON) $(VENV)/bin/pytest tests/scale $(PYTEST_FLAGS)

RELEASES = $(shell sed '/^\#/d' tests/system/releases.txt)

# A released commit, with its sources, built by its own Makefile. The variables that change a build
# are cleared, so that it is the normal one whatever this make was given. Make it after `setup`, as
# it looks for Arrow in our venv.
build/releases/%/ready:
	$(call need,$(RELEASE_PACKAGES))
	@git cat-file -e '$*^{commit}' || { \
		echo 'The git history lacks the released commit $*. In a shallow clone, run `git fetch --unshallow`.' >&2; \
		exit 1; }
	@echo "Building release $*"
	@rm -rf $(@D) && mkdir -p $(@D)
	@git archive $* | tar -x -C $(@D)
	@env -u MAKEFLAGS -u BUILD -u SANITIZE -u CFLAGS -u CPPFLAGS -u LDFLAGS -u WERROR \
		make -s -C $(@D) -j$(JOBS) VENV=$(abspath $(VENV)) all >/dev/null
	@touch $@

test-release: setup ## test that the indexes, states and clients of released commits still work
	@$(MAKE) --no-print-directory $(RELEASES:%=build/releases/%/ready)
	$(WITH_DAEMON) $(VENV)/bin/pytest tests/system/test_release.py $(PYTEST_FLAGS)

soak: setup ## open and abandon streams for DURATION=60 seconds or more, and try the limits
	@$(MAKE) -s -j$(JOBS) test-programs
	$(WITH_DAEMON) STRIDE=1 $(VENV)/bin/pytest -s tests/system/test_soak.py tests/daemon/test_indexing_faults.py::test_each_call_fails_in_turn \
		$(PYTEST_FLAGS)

fuzz: setup ## run the libFuzzer targets, all at once, for DURATION=60 seconds
	$(call need,$(FUZZ_PACKAGES))
	$(call need,$(LIBFUZZER_PACKAGE))
	@$(MAKE) -s -j$(JOBS) SANITIZE=fuzz CC=clang CXX=clang++ WARNINGS= \
		$(patsubst tests/system/fuzz/%.c,build/fuzz/targets/%,$(wildcard tests/system/fuzz/*.c))
	$(WITH_DAEMON) $(VENV)/bin/pytest -s tests/system/test_fuzz.py $(PYTEST_FLAGS)

test-asan: setup ## run the tests under AddressSanitizer and UBSan
	@$(MAKE) --no-print-directory test SANITIZE=asan

test-tsan: setup ## run the daemon under load, and the other threaded tests, under ThreadSanitizer
	@$(MAKE) --no-print-directory test SANITIZE=tsan T='test_faults or killed or threads or test_transport or test_reload or test_keys or test_units or test_fairness or test_damage or test_access'

test-aarch64: setup ## compile all the C for aarch64, and run the sampler there under QEMU
	$(call need,$(CROSS_PACKAGES))
	@$(MAKE) --no-print-directory -j$(JOBS) build/tests/sample_digest
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=build/aarch64 CC=aarch64-linux-gnu-gcc \
		CPPFLAGS='-idirafter /usr/include' build/aarch64/sample_digest
	$(WITH_DAEMON) $(VENV)/bin/pytest tests/system/test_aarch64.py $(PYTEST_FLAGS)

# Only the sampler is linked and run for aarch64. The prerequisites after | are there to be compiled.
$(BUILD)/sample_digest: $(BUILD)/obj/tests/support/tools/sample_digest.o $(BUILD)/obj/src/base/portable_math.o \
		$(filter-out %_build.o,$(call objects,src/sample)) | $(filter-out $(JSON_PARSER),$(CORE)) $(BASE) \
		$(call objects,src/client src/ctl)
	@$(LINK) -static $^ -o $@

# The loaders that feederd is measured against, in a venv on top of the PyTorch one. A loader that
# fails to install is left out, and the benchmark's table says so.
PEERS = pandas pyarrow polars xgboost-cpu xxhash nltk pykeen recbole grain tensorflow-cpu \
	datasets megatron-core trl boto3 brotli catalogue python-snappy zstd
# These would replace NumPy, PyTorch or Transformers, so they come alone. PEERS ends with what they import.
PEERS_WITHOUT_DEPENDENCIES = litdata mosaicml-streaming
build/peers/ready: $(TORCH_ENV)/ready
	$(TORCH_ENV)/bin/python -m venv --system-site-packages $(@D)
	-for peer in $(PEERS); do $(@D)/bin/python -m pip install -q $$peer; done
	-for peer in $(PEERS_WITHOUT_DEPENDENCIES); do $(@D)/bin/python -m pip install -q --no-deps $$peer; done
	@touch $@

$(BUILD)/bench-tools/%: $(BUILD)/obj/bench/%.o $(CORE) $(BASE) $(BUILD)/lib/libfeeder.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(DAEMON_LIBRARIES) -o $@

# $(VENV)/NAME-ready adds the extra NAME of pyproject.toml to the venv.
$(VENV)/%-ready: $(VENV)/ready
	FEEDERD_CLIENT_ONLY=1 $(VENV)/bin/pip install -q -e '.[$*]'
	@touch $@

BENCH_PREREQUISITES = $(VENV)/bench-ready $(patsubst bench/%.c,$(BUILD)/bench-tools/%,$(wildcard bench/*.c))

bench: setup $(BENCH_PREREQUISITES) build/peers/ready build/s3/bin/minio ## measure speed and memory beside other loaders; see docs/performance.md
	@$(MAKE) -s $(RELEASES:%=build/releases/%/ready)
	@$(WITH_DAEMON) $(VENV)/bin/python bench/run.py --releases $(RELEASES:%=build/releases/%) \
		$(if $(REFERENCE),--reference '$(REFERENCE)') $(BENCH_FLAGS)

bench-quick: setup $(BENCH_PREREQUISITES) ## measure feederd alone, in under a minute
	@$(WITH_DAEMON) $(VENV)/bin/python bench/run.py --quick $(BENCH_FLAGS)

lint-tools: setup
	$(call need,$(LINT_PACKAGES) $(TEST_PACKAGES))
	@$(MAKE) --no-print-directory $(VENV)/lint-ready

lint: lint-quick ## check includes, layout, static analysis and types
	@$(MAKE) --no-print-directory tidy

lint-quick: lint-tools ## the same without clang-tidy, which takes minutes
	$(VENV)/bin/python tests/system/check_includes.py
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy

# It installs and builds nothing, so it can run beside other targets, once lint-tools has been made.
tidy:
	@echo clang-tidy
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -I{} clang-tidy --quiet {} -- \
		$(C_FLAGS) -fno-caret-diagnostics $$(cat $(BUILD)/modules.flags)
	printf '%s\n' $(filter %.cc,$(C_FILES)) | xargs -P $(JOBS) -I{} clang-tidy --quiet {} -- \
		$(PARQUET_FLAGS) -fno-caret-diagnostics

format: lint-tools ## settle the layout of all code
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check -q --select I --fix .
	$(VENV)/bin/ruff format .

include src/packaging/packaging.mk

compile_commands.json: Makefile ## describe the build to editors
	$(call need,bear)
	bear -- $(MAKE) -B -j$(JOBS) test-programs

clean: ## remove everything under build/
	rm -rf build

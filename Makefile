# make         builds build/tandem
# make demo    searches and learns Fashion-MNIST
# make check   runs the C++ and Python tests on the CPU
# make test    runs the linters, and the tests on every device, under the sanitizers and on the wheel
# make stress  runs the slow checks: Oclgrind, fuzzing, PoCL with every optimisation, long jobs, and each source alone
# make races   runs the CPU's tests under ThreadSanitizer
# make targets runs them on older vector targets, and on Arm
# make wheel   builds a self-contained Python wheel in build/wheel/dist
# make bench   times Tandem beside its peers; BENCH holds the arguments of bench/run.py
# make pack    packs the programs, tests and their libraries into build/tandem.tar.xz
#
# Each installs the Debian or Ubuntu packages that it needs.

BUILD_PACKAGES := g++ ccache cmake ninja-build pkg-config libhwy-dev libtbb-dev libfmt-dev libcli11-dev \
  nlohmann-json3-dev libfast-float-dev zlib1g-dev libzip-dev opencl-c-headers libopenblas0-pthread libmatio-dev \
  libcfitsio-dev libutf8proc-dev
TEST_PACKAGES := $(BUILD_PACKAGES) libgtest-dev libgmock-dev librapidcheck-dev ocl-icd-libopencl1 pocl-opencl-icd \
  libnanoflann-dev python3-dev libopenmpi-dev openmpi-bin stilts gfortran
# Ubuntu has Chromium only as a snap, so the test in a browser is skipped there unless one is installed.
BROWSER := $(if $(shell grep -x ID=debian /etc/os-release),chromium)

# What is slow to make is kept outside the checkout, by its content, so a fresh clone finds it too. It is safe to delete.
export TANDEM_BUILD_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tandem-build
export CCACHE_DIR := $(TANDEM_BUILD_CACHE)/ccache
export CCACHE_CONFIGPATH := $(CURDIR)/scripts/ccache.conf
export CCACHE_BASEDIR := $(CURDIR)

# More jobs than cores only compete for memory.
JOBS := $(shell nproc)
TOOLS := build/tools
TEST_PYTHON := build/test_python
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache)
WITH_TESTS := -DTANDEM_BUILD_TESTS=ON -DTANDEM_KERNEL_CACHE=$(TANDEM_BUILD_CACHE)/kernels
WITH_PYTHON := -DTANDEM_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(TOOLS)/bin/python
BUILD := cmake --build build --parallel $(JOBS)
CTEST := ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir
PYTEST_OPTIONS := --numprocesses $(JOBS) --dist worksteal

.PHONY: all demo check test stress races targets wheel bench pack
.PHONY: browser lint lint_commands nvrtc sanitized test_builds test_packages test_python tests tools
STRESS_CHECKS := stress_sanitized stress_tidy stress_fuzz stress_oclgrind stress_pocl stress_jobs
.PHONY: $(STRESS_CHECKS)
# Goals such as `all` and `tests` share a build tree, so they take turns. These others may overlap.
ifeq ($(filter test_builds $(STRESS_CHECKS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

all:
	@scripts/install_packages.sh $(BUILD_PACKAGES)
	@$(CONFIGURE) -B build
	$(BUILD) --target tandem tandem_cli

demo: all
	@scripts/install_packages.sh dataset-fashion-mnist
	scripts/demo.sh build/tandem

test_packages:
	@scripts/install_packages.sh $(TEST_PACKAGES)

tests: tools test_packages
	@$(CONFIGURE) -B build $(WITH_TESTS) $(WITH_PYTHON)
	$(BUILD)

# Kernels are compiled for CUDA without a GPU, by the toolkit's NVRTC or else by that of NVIDIA's wheel.
ifeq ($(wildcard /usr/local/cuda/lib64/libnvrtc.so.1[23]),)
export TANDEM_CUDA_PATH ?= $(CURDIR)/build/nvrtc
NVRTC := 'nvidia-cuda-nvrtc==13.*'
nvrtc: tools
	@scripts/cached.sh build/nvrtc $(NVRTC) $(TOOLS)/bin/pip install --quiet $(NVRTC) --target
endif

check: export TANDEM_TEST_DEVICES := cpu
check: tests test_python
	$(CTEST) build
	PATH="$(CURDIR)/build:$$PATH" PYTHONPATH=$(CURDIR)/build/python \
	  $(TEST_PYTHON)/bin/python -m pytest -p no:cacheprovider -q $(PYTEST_OPTIONS) tests/python

# Two steps at a time keep the cores busy while one of them downloads, configures or links.
test:
	@$(MAKE) --no-print-directory --jobs=2 test_builds
	$(CTEST) build
	$(CTEST) build/sanitized
	env $$(cat build/tests/kernel_environment) \
	  scripts/test_wheel.sh build/wheel/dist/*.whl $(TEST_PYTHON) $(PYTEST_OPTIONS)

# Huge pages spare the compilers most of their page faults.
test_builds: export GLIBC_TUNABLES := glibc.malloc.hugetlb=1
test_builds: tests test_python nvrtc wheel browser sanitized lint

browser:
	@scripts/install_packages.sh $(BROWSER)

wheel: tools
	@scripts/install_packages.sh $(BUILD_PACKAGES) dpkg-dev python3-dev
	scripts/build_wheel.sh $(TOOLS)/bin/python

bench: tests wheel
	test -d build/peers || python3 -m venv build/peers
	build/peers/bin/pip install --quiet dbscan faiss-cpu fast_hdbscan jax matplotlib pandas pyarrow pykdtree \
	  pynndescent quitefastmst scikit-learn
	build/peers/bin/pip install --quiet --force-reinstall --no-deps build/wheel/dist/*.whl
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE build/peers/bin/python -B bench/run.py $(BENCH)

sanitized: tests
	@$(CONFIGURE) -B build/sanitized $(WITH_TESTS) -DTANDEM_SANITIZE=ON \
	  -DTANDEM_TEST_CODE=$(CURDIR)/build/tests/libtandem_test_code.a
	cmake --build build/sanitized --parallel $(JOBS) --target tandem_tests

tools:
	@scripts/install_packages.sh python3-venv
	@scripts/python_environment.sh $(TOOLS) "$$(cat scripts/tools.txt)"

# This release needs Python 3.12, but only the file with its MLP tests is read, so any Python will do.
export TANDEM_TEST_SKLEARN := $(CURDIR)/build/sklearn
SKLEARN := scikit-learn==1.10.0
test_python: tools
	@scripts/cached.sh build/sklearn $(SKLEARN) \
	  $(TOOLS)/bin/pip install --quiet --no-deps --only-binary=:all: --python-version 3.12 \
	  --ignore-requires-python $(SKLEARN) --target
	@scripts/python_environment.sh $(TEST_PYTHON) "$$(python3 scripts/test_requirements.py)"

# Version 22 skips the system's headers, which makes it four times as fast. Not every distribution has it.
CLANG_TIDY = clang-tidy-$(if $(shell apt-cache pkgnames clang-tidy-22),22,19)

lint_commands: tests
	@scripts/install_packages.sh clang-format-19 $(CLANG_TIDY)
	@$(CONFIGURE) -B build/lint $(WITH_TESTS) $(WITH_PYTHON) -DTANDEM_UNITY=OFF

lint: lint_commands
	PATH=$(CURDIR)/$(TOOLS)/bin:$$PATH scripts/lint.sh $(CLANG_TIDY)

# Several of the checks keep only one core busy, so two run at a time.
stress: lint_commands nvrtc test_python
	@scripts/install_packages.sh clang-19 libclang-rt-19-dev llvm-19 oclgrind
	@$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync $(STRESS_CHECKS)

stress_sanitized:
	@$(CONFIGURE) -B build/stress $(WITH_TESTS) -DTANDEM_SANITIZE=ON
	cmake --build build/stress --parallel $(JOBS) --target tandem_tests
	TANDEM_TEST_DEVICES=cpu $(CTEST) build/stress
	TANDEM_TEST_DEVICES=cpu TANDEM_FUZZ_ROUNDS=5000 build/stress/tandem_tests --gtest_brief=1 --gtest_filter='Fuzz*'

stress_tidy:
	scripts/tidy.py $(CLANG_TIDY) build/lint

stress_fuzz:
	scripts/fuzz.sh

stress_oclgrind:
	scripts/oclgrind.sh build/tandem_tests

# The tests that `make test` runs unoptimised have many variants of each kernel. These have one or two.
stress_pocl:
	build/tandem_tests --gtest_brief=1 --gtest_filter='Kernels.*:*.IsExactForEveryShapeOfTree/*:*ASmallTree*:*.APeriodicBox*'

stress_jobs:
	PATH="$(CURDIR)/build:$$PATH" PYTHONPATH=$(CURDIR)/build/python \
	  $(TEST_PYTHON)/bin/python -m pytest -p no:cacheprovider -q tests/stress

# The sanitizer takes the pages that the handler of bus errors maps for a write, and changes that handler's errno.
races: test_packages
	@$(CONFIGURE) -B build/races $(WITH_TESTS) -DTANDEM_SANITIZE_THREADS=ON
	cmake --build build/races --parallel $(JOBS) --target tandem_tests
	seq 0 $$(($(JOBS) - 1)) | xargs --max-procs=0 --replace env TANDEM_TEST_DEVICES=cpu GTEST_TOTAL_SHARDS=$(JOBS) \
	  GTEST_SHARD_INDEX={} setarch -R build/races/tandem_tests --gtest_brief=1 \
	  --gtest_filter='-Mpirun.*:ChangedFiles.AnIndex*:ChangedFiles.LostPages*'

targets: tests
	@scripts/install_packages.sh g++-aarch64-linux-gnu mmdebstrap qemu-user
	for target in AVX2 SSE4; do \
	  TANDEM_TEST_TARGET=$$target TANDEM_TEST_DEVICES=cpu build/tandem_tests --gtest_brief=1 || exit; \
	done
	scripts/test_on_arm.sh

pack: tests
	@scripts/install_packages.sh patchelf xz-utils
	scripts/pack.sh build build/tandem.tar.xz

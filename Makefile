# make         builds build/tandem
# make demo    searches and learns Fashion-MNIST
# make test    runs the tests and the linters
# make stress  runs the slow checks: Oclgrind and fuzzing
# make races   runs the CPU's tests under ThreadSanitizer
# make targets runs them on older vector targets, and on Arm
# make wheel   builds a self-contained Python wheel in build/wheel/dist
# make bench   times Tandem beside its peers; BENCH holds the arguments of bench/run.py
# make pack    packs the programs, tests and their libraries into build/tandem.tar.xz
#
# Each installs the Debian or Ubuntu packages that it needs.

BUILD_PACKAGES := g++ cmake ninja-build pkg-config libhwy-dev libtbb-dev libfmt-dev libcli11-dev \
  nlohmann-json3-dev libfast-float-dev zlib1g-dev libzip-dev opencl-c-headers libopenblas0-pthread libmatio-dev \
  libcfitsio-dev
TEST_PACKAGES := $(BUILD_PACKAGES) libgtest-dev libgmock-dev librapidcheck-dev ocl-icd-libopencl1 pocl-opencl-icd \
  libnanoflann-dev python3-dev libopenmpi-dev openmpi-bin
# Ubuntu has Chromium only as a snap, so the test in a browser is skipped there unless one is installed.
BROWSER := $(if $(shell grep -x ID=debian /etc/os-release),chromium)

TOOLS := build/tools
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING
# More compilers than cores only compete for memory.
BUILD := cmake --build build --parallel $(shell nproc)

.PHONY: all demo test tests lint sanitized stress races targets pack nvrtc wheel bench
.NOTPARALLEL:

all:
	@scripts/install_packages.sh $(BUILD_PACKAGES)
	@$(CONFIGURE) -B build
	$(BUILD) --target tandem_cli

demo: all
	@scripts/install_packages.sh dataset-fashion-mnist
	scripts/demo.sh build/tandem

tests: $(TOOLS)/installed
	@scripts/install_packages.sh $(TEST_PACKAGES)
	@$(CONFIGURE) -B build -DTANDEM_BUILD_TESTS=ON -DTANDEM_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(TOOLS)/bin/python
	$(BUILD)

# Kernels are compiled for CUDA without a GPU, by the toolkit's NVRTC or else by that of NVIDIA's wheel.
ifeq ($(wildcard /usr/local/cuda/lib64/libnvrtc.so.1[23]),)
export TANDEM_CUDA_PATH ?= $(CURDIR)/build/nvrtc
nvrtc: $(TOOLS)/installed
	test -d build/nvrtc || $(TOOLS)/bin/pip install --quiet --target build/nvrtc 'nvidia-cuda-nvrtc==13.*'
endif

test: tests nvrtc lint sanitized wheel
	ctest --test-dir build --output-on-failure --parallel $(shell nproc)
	ctest --test-dir build/sanitized --output-on-failure --parallel $(shell nproc)
	@scripts/install_packages.sh python3 $(BROWSER)
	scripts/test_wheel.sh build/wheel/dist/*.whl

wheel: $(TOOLS)/installed
	@scripts/install_packages.sh $(BUILD_PACKAGES) dpkg-dev python3-dev
	scripts/build_wheel.sh $(TOOLS)/bin/python

bench: tests wheel
	test -d build/peers || python3 -m venv build/peers
	build/peers/bin/pip install --quiet faiss-cpu jax pyarrow pykdtree scikit-learn
	build/peers/bin/pip install --quiet --force-reinstall --no-deps build/wheel/dist/*.whl
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE build/peers/bin/python -B bench/run.py $(BENCH)

sanitized:
	@scripts/install_packages.sh $(TEST_PACKAGES)
	@$(CONFIGURE) -B build/sanitized -DTANDEM_BUILD_TESTS=ON -DTANDEM_SANITIZE=ON
	cmake --build build/sanitized --parallel $(shell nproc) --target tandem_tests

$(TOOLS)/installed: scripts/tools.txt
	@scripts/install_packages.sh python3-venv
	python3 -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet -r $<
	@touch $@

# Version 22 skips the system's headers, which makes it four times as fast. Not every distribution has it.
CLANG_TIDY = clang-tidy-$(if $(shell apt-cache pkgnames clang-tidy-22),22,19)

lint: tests $(TOOLS)/installed
	@scripts/install_packages.sh clang-format-19 $(CLANG_TIDY)
	PATH=$(CURDIR)/$(TOOLS)/bin:$$PATH scripts/lint.sh $(CLANG_TIDY)

stress: tests sanitized
	@scripts/install_packages.sh clang-19 libclang-rt-19-dev llvm-19 oclgrind
	TANDEM_TEST_DEVICES=cpu TANDEM_FUZZ_ROUNDS=20000 build/sanitized/tandem_tests --gtest_filter='Fuzz*'
	scripts/fuzz.sh
	scripts/oclgrind.sh build/tandem_tests

races:
	@scripts/install_packages.sh $(TEST_PACKAGES)
	@$(CONFIGURE) -B build/races -DTANDEM_BUILD_TESTS=ON -DTANDEM_SANITIZE_THREADS=ON
	cmake --build build/races --parallel $(shell nproc) --target tandem_tests
	TANDEM_TEST_DEVICES=cpu setarch -R build/races/tandem_tests --gtest_brief=1 --gtest_filter='-Mpirun.*:TwoPocl*:Nvrtc*'

targets: tests
	@scripts/install_packages.sh g++-aarch64-linux-gnu mmdebstrap qemu-user
	for target in AVX2 SSE4; do \
	  TANDEM_TEST_TARGET=$$target TANDEM_TEST_DEVICES=cpu build/tandem_tests --gtest_brief=1 --gtest_filter='-TwoPocl*:Nvrtc*' || exit; \
	done
	scripts/test_on_arm.sh

pack: tests
	@scripts/install_packages.sh patchelf xz-utils
	scripts/pack.sh build build/tandem.tar.xz

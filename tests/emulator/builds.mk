# The rules behind builds.py, which sets OUT and PYTHON_INCLUDES. The target `objects` needs no Python.

OUT ?= build/tests
OBJECTS := build/tests/objects
COMPILE = $(CXX) -std=c++17 -fPIC -fvisibility=hidden -Wno-psabi -Icsrc -MMD -MP
# Checks that are calls compile in half the time of those that are inlined.
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all --param asan-instrumentation-with-call-threshold=0
# Checking alignment needs no preloaded runtime, and a misaligned vector access is fatal on a GPU.
ALIGNMENT := -O1 -g1 -fsanitize=alignment -fno-sanitize-recover=all
EMULATE := -Itests/emulator -Wno-unknown-pragmas -fno-strict-aliasing
CUDA := $(wildcard csrc/cuda/*.cu) tests/emulator/runtime.cpp
CPU := $(wildcard csrc/cpu/*.cpp)

# $(1): name, $(2): sources, $(3): flags
define module
objects: $(2:%=$(OBJECTS)/$(1)/%.o)
$(OUT)/$(1).so: $(2:%=$(OBJECTS)/$(1)/%.o) $(OUT)/bindings.o
	$(CXX) -shared $(3) $$^ -o $$@
$(OBJECTS)/$(1)/precompiled.h.gch: csrc/cpu/precompiled.h tests/emulator/builds.mk
	mkdir -p $$(@D)
	$(COMPILE) $(3) -x c++-header $$< -o $$@
$(OBJECTS)/$(1)/%.o: % $(OBJECTS)/$(1)/precompiled.h.gch
	mkdir -p $$(@D)
	$(COMPILE) $(3) -include $(OBJECTS)/$(1)/precompiled.h -x c++ -c $$< -o $$@
-include $(2:%=$(OBJECTS)/$(1)/%.d)
endef

$(eval $(call module,emulated,$(CUDA),$$(EMULATE) $$(ALIGNMENT)))
$(eval $(call module,emulated-sanitized,$(CUDA),$$(EMULATE) $$(SANITIZE)))
# ASan cannot see a masked load, which the portable build does without; the native one has the widest tiles.
$(eval $(call module,baseline-sanitized,$(CPU),-fopenmp $$(SANITIZE)))
$(eval $(call module,native-sanitized,$(CPU),-fopenmp -march=native $$(SANITIZE)))

$(OUT)/bindings.o: csrc/bindings.cpp csrc/core/kernel.h
	mkdir -p $(@D)
	$(COMPILE) $(PYTHON_INCLUDES) -c $< -o $@

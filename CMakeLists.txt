cmake_minimum_required(VERSION 3.20)
project(specinit LANGUAGES CXX)

option(SPECINIT_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation would compile the shared bindings once for each instruction set.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  message(FATAL_ERROR
    "specinit needs OpenMP, and ${CMAKE_CXX_COMPILER} has none. Install it and try again:\n"
    "  Debian, Ubuntu:  apt install g++   (for Clang: apt install libomp-dev)\n"
    "  Fedora:          dnf install gcc-c++   (for Clang: dnf install libomp-devel)\n"
    "  macOS:           brew install libomp && export OpenMP_ROOT=$(brew --prefix libomp)\n")
endif()

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
target_link_libraries(settings INTERFACE OpenMP::OpenMP_CXX)
target_compile_options(settings INTERFACE
  -fno-math-errno -fno-trapping-math -ffp-contract=fast -Wall -Wextra
  $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range> $<$<BOOL:${SPECINIT_WERROR}>:-Werror>)

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/*/*.cpp)
list(REMOVE_ITEM kernel_sources ${binding_sources})

# GCC otherwise spills the generator's state. This makes sampling a tenth faster on AVX2.
set_source_files_properties(cpp/random/normal.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PUBLIC settings pybind11::module)
target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-O2>)

# Each instruction set is a module of its own. In a single binary the linker could hand baseline
# code an AVX-512 copy of a shared inline function.
function(add_core name)
  pybind11_add_module(core_${name} ${kernel_sources})
  target_link_libraries(core_${name} PRIVATE bindings)
  target_compile_options(core_${name} PRIVATE ${ARGN})
  set_target_properties(core_${name} PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${name})
  install(TARGETS core_${name} DESTINATION specinit/_native/${name})
endfunction()

add_core(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mtune=skylake)
  add_core(avx2 ${avx2})
  add_core(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
endif()

# Builds kernreg/_native into the extension module kernreg._native.core. pip runs this.
cmake_minimum_required(VERSION 3.21)
project(kernreg LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "kernreg needs the vector types of GCC or Clang.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_builds baseline avx2 avx512)
else()
  set(all_builds baseline)
endif()
set(KERNREG_BUILDS "${all_builds}" CACHE STRING "The instruction sets to build, narrowest first")
option(KERNREG_EMULATE_AVX512 "Build the 64-byte vector code from AVX2 instructions, for tests")
option(KERNREG_WERROR "Treat warnings as errors")
option(KERNREG_WITHOUT_PYTHON "Build a program that checks the core, in place of the module")
set(KERNREG_SANITIZE "" CACHE STRING "address (with undefined behaviour), or thread")

# base/dispatch.cpp asks the processor for the same features.
set(avx2_flags -mavx2 -mfma)
if(KERNREG_EMULATE_AVX512)
  set(avx512_flags ${avx2_flags})
else()
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
endif()

set(source ${PROJECT_SOURCE_DIR}/kernreg/_native)
file(GLOB binding_sources CONFIGURE_DEPENDS ${source}/python/*.cpp)
file(GLOB vector_sources CONFIGURE_DEPENDS ${source}/*/*.simd.cpp)
file(GLOB plain_sources CONFIGURE_DEPENDS ${source}/*/*.cpp)
list(REMOVE_ITEM plain_sources ${binding_sources} ${vector_sources})

find_package(Threads REQUIRED)
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE ${source})
target_link_libraries(settings INTERFACE Threads::Threads)
# No flag lets the compiler assume that values are finite: NaN must reach the checks.
target_compile_options(settings INTERFACE
  -ffp-contract=fast -fno-math-errno -Wall -Wextra -Wshadow -Wno-psabi
  $<$<BOOL:${KERNREG_WERROR}>:-Werror>)
target_compile_definitions(settings INTERFACE
  $<$<BOOL:${KERNREG_EMULATE_AVX512}>:KERNREG_EMULATE_AVX512>)

if(KERNREG_SANITIZE)
  string(REPLACE address address,undefined sanitizers ${KERNREG_SANITIZE})
  target_compile_options(settings INTERFACE
    -O1 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  target_link_options(settings INTERFACE -fsanitize=${sanitizers})
endif()

# The linker keeps the first copy of an inline function that several files use, such as one of
# std::vector's. So objects are listed narrowest first, and none calls into a wider build.
add_library(plain OBJECT ${plain_sources})
target_link_libraries(plain PRIVATE settings)
set(numerical_core $<TARGET_OBJECTS:plain>)
foreach(build IN LISTS all_builds)
  if(build IN_LIST KERNREG_BUILDS)
    target_compile_definitions(settings INTERFACE KERNREG_BUILDS_${build})
    add_library(${build} OBJECT ${vector_sources})
    target_link_libraries(${build} PRIVATE settings)
    target_compile_definitions(${build} PRIVATE KERNREG_TARGET=${build})
    target_compile_options(${build} PRIVATE ${${build}_flags})
    list(APPEND numerical_core $<TARGET_OBJECTS:${build}>)
  endif()
endforeach()

if(KERNREG_WITHOUT_PYTHON)
  add_executable(check_core tests/native/check_core.cpp)
  target_link_libraries(check_core PRIVATE ${numerical_core} settings)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
# Symbols stay for profilers. pip strips what it installs.
nanobind_add_module(core NB_SUPPRESS_WARNINGS NOSTRIP ${binding_sources})
target_link_libraries(core PRIVATE ${numerical_core} settings)
install(TARGETS core LIBRARY DESTINATION kernreg/_native)

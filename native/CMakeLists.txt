cmake_minimum_required(VERSION 3.28)
# The oldest macOS that ExecuTorch's libraries run on.
set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "")
project(rushlight LANGUAGES NONE)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "Rushlight needs a C++20 compiler. Install g++ (Debian, Ubuntu), "
                      "gcc-c++ (Fedora) or Xcode's command line tools (macOS).")
endif()
enable_language(CXX)
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "Rushlight's kernels need GCC or Clang. On Windows, add the component "
                      "'C++ Clang tools for Windows' to Visual Studio.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(executorch CONFIG REQUIRED)

include_directories(${CMAKE_CURRENT_SOURCE_DIR})
# The compiler must not fuse some multiplications and not others: results would then depend on
# which tile a row fell into.
set(flags -Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(CMAKE_CXX_COMPILER_FRONTEND_VARIANT STREQUAL "MSVC")
  list(APPEND flags -O3)
  list(TRANSFORM flags PREPEND /clang:)
endif()
add_compile_options(${flags})

option(RUSHLIGHT_SANITIZE "Build with AddressSanitizer and UBSan")
if(RUSHLIGHT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
# ExecuTorch's libraries have no type information for the check of virtual calls to read.
  add_compile_options(${sanitizers} -fno-sanitize=vptr -fno-omit-frame-pointer -O1 -g1)
  add_compile_definitions(RUSHLIGHT_SANITIZE _GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

pybind11_add_module(
  _native NO_EXTRAS
  bindings/module.cpp bindings/quantization.cpp bindings/runtime.cpp bindings/sampler.cpp
  delegates/backend.cpp delegates/delegate.cpp delegates/elementwise.cpp delegates/linear_layers.cpp
  delegates/packing.cpp kernels/dispatch.cpp
  operators/attention.cpp operators/blocked_cache.cpp operators/cache_set.cpp
  operators/float_operators.cpp operators/half_operators.cpp operators/operators.cpp
  runtime/bus_guard.cpp runtime/data_map.cpp runtime/failure.cpp runtime/loaded_method.cpp
  runtime/mapped_file.cpp runtime/mapped_files.cpp runtime/mapped_memory.cpp runtime/threads.cpp
  sampler/candidates.cpp sampler/penalties.cpp sampler/sampler.cpp)

# Caches saved by a build that may round otherwise are not used.
file(GLOB sources CONFIGURE_DEPENDS delegates/* kernels/* operators/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
file(GLOB runtime "${EXECUTORCH_RUNTIME_LIBRARY_DIR}/*executorch.*")
foreach(source IN LISTS sources runtime)
  file(SHA256 ${source} digest)
  string(SHA256 build "${build}${digest}")
endforeach()
set_property(SOURCE bindings/runtime.cpp PROPERTY COMPILE_DEFINITIONS RUSHLIGHT_BUILD="${build}")

function(add_vector_path name header)
  add_library(kernels_${name} OBJECT kernels/kernels.cpp kernels/rounding.cpp)
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_compile_definitions(kernels_${name} PRIVATE
    RUSHLIGHT_VECTOR_PATH=${name} RUSHLIGHT_VECTOR_HEADER="kernels/vector_${header}.h")
  target_link_libraries(_native PRIVATE kernels_${name})
endfunction()

function(add_linear_path name header)
  add_library(linear_${name} OBJECT kernels/linear.cpp)
  target_compile_options(linear_${name} PRIVATE ${ARGN})
  target_compile_definitions(linear_${name} PRIVATE
    RUSHLIGHT_VECTOR_PATH=${name} RUSHLIGHT_BYTES_HEADER="kernels/bytes_${header}.h")
  target_link_libraries(_native PRIVATE linear_${name})
endfunction()

add_vector_path(baseline baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  # GCC 12 warns about its own AVX-512 header.
  set(avx512 -mavx512f -mavx512vnni -mfma
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_vector_path(avx2 avx2 ${avx2})
  add_vector_path(avx_vnni avx2 ${avx2} -mavxvnni)
  add_vector_path(avx512 avx512 ${avx512})
  add_linear_path(avx2 avx2 ${avx2})
  add_linear_path(avx_vnni avx2 ${avx2} -mavxvnni)
  add_linear_path(avx512 avx512 ${avx512})
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    add_linear_path(amx avx512 ${avx512} -mavx512bw -mamx-tile -mamx-int8)
    set_property(SOURCE kernels/dispatch.cpp PROPERTY COMPILE_DEFINITIONS RUSHLIGHT_AMX)
  endif()
  target_compile_definitions(_native PRIVATE RUSHLIGHT_X86)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64|ARM64")
  add_vector_path(neon neon)
  target_compile_definitions(_native PRIVATE RUSHLIGHT_ARM)
endif()

# The wheel carries these libraries, so that neither executorch nor torch is needed to run.
set(carried runtime threadpool backend_xnnpack kernels_optimized kernels_quantized)
list(TRANSFORM carried PREPEND executorch::)
foreach(library IN LISTS carried)
  # Each would record the build environment's own folder as a search path.
  get_target_property(options ${library} INTERFACE_LINK_OPTIONS)
  list(FILTER options EXCLUDE REGEX "rpath|NOTFOUND")
  set_property(TARGET ${library} PROPERTY INTERFACE_LINK_OPTIONS ${options})
endforeach()
target_link_libraries(_native PRIVATE ${carried})
set_target_properties(_native PROPERTIES
  INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/lib")

install(TARGETS _native LIBRARY DESTINATION rushlight/engine)
# Windows has no search path in a module, but looks for its DLLs beside it.
install(IMPORTED_RUNTIME_ARTIFACTS ${carried}
  LIBRARY DESTINATION rushlight/engine/lib RUNTIME DESTINATION rushlight/engine)
file(GLOB notice "${EXECUTORCH_RUNTIME_LIBRARY_DIR}/../../executorch-*.dist-info/licenses/LICENSE")
install(FILES ${notice} DESTINATION rushlight/engine/lib RENAME LICENSE-ExecuTorch)

# The builder writes its flatbuffers through code that is generated from ExecuTorch's own schemas.
set(sdk "${EXECUTORCH_RUNTIME_LIBRARY_DIR}/..")
find_program(FLATC flatc PATHS "${sdk}/data/bin" REQUIRED NO_DEFAULT_PATH)
function(install_schema schema name)
  execute_process(
    COMMAND ${FLATC} --python --gen-object-api --gen-onefile --gen-all --no-warnings
            -o ${CMAKE_CURRENT_BINARY_DIR} "${sdk}/${schema}.fbs"
    COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET schema FILENAME stem)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${stem}_generated.py
    DESTINATION rushlight/convert/pte RENAME ${name}.py)
endfunction()
install_schema(schema/program _program)
install_schema(backends/xnnpack/serialization/schema _xnnpack)

# An editable install reads these from the checkout instead.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY ../registry ../resources DESTINATION rushlight)
endif()

# The tests of an installed library; .ci/c-quick builds and runs them.
cmake_minimum_required(VERSION 3.16)
project(genseg_c_api_tests LANGUAGES C CXX)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
enable_testing()

find_package(genseg REQUIRED)
find_package(Threads REQUIRED)
link_libraries(genseg::genseg Threads::Threads ${CMAKE_DL_LIBS})

get_target_property(headers genseg::shared INTERFACE_INCLUDE_DIRECTORIES)
file(STRINGS "${headers}/genseg.h" declarations REGEX "^[A-Za-z].*genseg_[a-z_]+\\(")
string(REGEX MATCHALL "genseg_[a-z_]+" functions "${declarations}")
list(TRANSFORM functions REPLACE ".+" "PROBE(\\0)\n")
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/functions.inc" ${functions})
set(CMAKE_INCLUDE_CURRENT_DIR ON)

foreach(source misuse.c nulls.cpp stages.cpp segmenter.cpp process.cpp results.cpp object_results.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
endforeach()

foreach(name misuse nulls stages segmenter)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_test(NAME process COMMAND process 48)

cmake_minimum_required(VERSION 3.16)
project(genseg_c_example LANGUAGES C)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)

find_package(genseg 0.1 REQUIRED)

add_executable(segment segment.c)
target_link_libraries(segment PRIVATE genseg::genseg)

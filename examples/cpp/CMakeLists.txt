cmake_minimum_required(VERSION 3.16)
project(genseg_cpp_examples LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(genseg 0.1 REQUIRED)

foreach(name stages detect)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE genseg::genseg)
endforeach()

find_package(OpenCV COMPONENTS core imgcodecs)
if(OpenCV_FOUND)
  add_executable(opencv_roi opencv_roi.cpp)
  target_link_libraries(opencv_roi PRIVATE genseg::genseg ${OpenCV_LIBS})
endif()

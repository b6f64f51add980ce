# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(classify C)

find_package(Limber 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Limber::limber)

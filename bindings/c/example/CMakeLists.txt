cmake_minimum_required(VERSION 3.13)
project(classify C)
find_package(flexlite 0.1 REQUIRED)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE flexlite::flexlite)

add_executable(classify_static classify.c)
target_link_libraries(classify_static PRIVATE flexlite::static)

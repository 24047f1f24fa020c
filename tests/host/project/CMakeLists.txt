cmake_minimum_required(VERSION 3.20)
project(suite C)
enable_testing()

add_executable(scenarios launcher.c)
target_link_libraries(scenarios ${CMAKE_SOURCE_DIR}/libscenarios.so)

add_test(NAME clean COMMAND scenarios clean)
add_test(NAME overrun COMMAND scenarios overrun)
add_test(NAME overrun_again COMMAND scenarios clean overrun)
add_test(NAME underrun COMMAND scenarios underrun)

add_library(helper STATIC helper.cpp)
target_include_directories(helper PUBLIC .)
target_link_libraries(helper PUBLIC tiles)

add_executable(layout layout.cpp)
target_link_libraries(layout helper)
add_test(NAME layout COMMAND layout ${CMAKE_CURRENT_SOURCE_DIR}/counts.txt)
set_tests_properties(layout PROPERTIES LABELS host)

add_executable(scale scale.cu)
target_link_libraries(scale helper)
add_test(NAME scale COMMAND scale)

foreach(TYPE int float)
  configure_file(sum.cu.in sum_${TYPE}.cu)
  add_executable(sum.${TYPE} ${CMAKE_CURRENT_BINARY_DIR}/sum_${TYPE}.cu)
  target_link_libraries(sum.${TYPE} helper)
  add_test(NAME sum.${TYPE} COMMAND sum.${TYPE})
endforeach()

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(ballast_test_support OBJECT ${support})
target_link_libraries(ballast_test_support PUBLIC ballast_formats GTest::gmock rapidcheck)
target_compile_definitions(ballast_test_support PRIVATE BALLAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# One program per code folder. Tests are not optimised: LibTorch's headers make that slow.
foreach(folder formats networks sampler metrics cluster harness)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    target_compile_options(${folder}_tests PRIVATE -O0)
    target_link_libraries(${folder}_tests PRIVATE ballast_test_support ballast_${folder})
    add_test(NAME ${folder} COMMAND ${folder}_tests)
    set_tests_properties(${folder} PROPERTIES TIMEOUT 1800)
  endif()
endforeach()

# What `cmake --install` copies. The prefix can be chosen then, and moved afterwards.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ballast)
set(experiments_folder ${CMAKE_INSTALL_DATADIR}/ballast/experiments)

if(BALLAST_BUILD_PROGRAM)
  install(TARGETS ballast)
endif()
install(DIRECTORY experiments/ DESTINATION ${experiments_folder})
install(DIRECTORY docs TYPE DOC)
install(FILES CHANGELOG.md CREDITS.md LICENSE README.md TYPE DOC)

install(TARGETS ballast_options ballast_formats ballast_networks ballast_sampler ballast_metrics EXPORT ballast)
install(DIRECTORY formats networks sampler metrics DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ballast
        FILES_MATCHING PATTERN *.h PATTERN cuda EXCLUDE)
install(EXPORT ballast NAMESPACE ballast:: FILE ballast-targets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/ballast-config.cmake.in ballast-config.cmake
                              INSTALL_DESTINATION ${package_folder} PATH_VARS experiments_folder)
write_basic_package_version_file(ballast-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/ballast-config.cmake
              ${PROJECT_BINARY_DIR}/ballast-config-version.cmake DESTINATION ${package_folder})

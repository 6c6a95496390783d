# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/parnmf)
# Libraries from a module, a conda environment or Spack are found again without LD_LIBRARY_PATH.
set_target_properties(parnmf PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS parnmf EXPORT parnmf INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/parnmf TYPE INCLUDE)

install(EXPORT parnmf NAMESPACE parnmf:: FILE parnmf-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(parnmf-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(src/cmake/parnmf-config.cmake parnmf-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/parnmf-config.cmake
              ${PROJECT_BINARY_DIR}/parnmf-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(src/cmake/parnmf.pc.in parnmf.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/parnmf.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PARNMF_PROGRAM)
  file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(parnmf_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                        INSTALL_RPATH $ORIGIN/${lib_from_bin})
  install(TARGETS parnmf_program)
  install(FILES src/cli/manual/completion.bash RENAME parnmf
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES README.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)

  # Made on installing, so that a build alone never has to run the program.
  install(CODE "execute_process(OUTPUT_FILE [[${PROJECT_BINARY_DIR}/parnmf.1]]
                  COMMAND sh [[${PROJECT_SOURCE_DIR}/src/cli/manual/manual.sh]]
                          [[$<TARGET_FILE:parnmf_program>]] man RESULT_VARIABLE status)
                if(status)
                  file(REMOVE [[${PROJECT_BINARY_DIR}/parnmf.1]])
                  message(WARNING \"parnmf does not run here, so it gets no man page\")
                endif()")
  install(FILES ${PROJECT_BINARY_DIR}/parnmf.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The parnmf project")
set(CPACK_PACKAGE_DESCRIPTION "The parnmf program, and its C library with the header.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libopenmpi-dev)
include(CPack)

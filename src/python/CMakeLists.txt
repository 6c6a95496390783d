# What pip builds: the library and the program, placed inside the package.
cmake_minimum_required(VERSION 3.22)
project(parnmf_python LANGUAGES C)

set(PARNMF_PROGRAM ON)
set(PARNMF_TESTS OFF)
add_subdirectory(../.. parnmf)

# A wheel cannot hold the links that a versioned name needs.
set_property(TARGET parnmf PROPERTY VERSION)
set_property(TARGET parnmf PROPERTY SOVERSION)
set_target_properties(parnmf parnmf_program PROPERTIES INSTALL_RPATH $ORIGIN
                      INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS parnmf parnmf_program DESTINATION parnmf)
install(FILES parnmf_command.py DESTINATION .)

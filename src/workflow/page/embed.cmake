# Builds the report's page into the program. Included, it adds a build step that runs this same file
# as a script, which inlines the style and the scripts and writes the definitions of page.h.

set(page_scripts elements.js charts.js overview.js sweep.js groups.js search.js topics.js page.js)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(page_source ${PROJECT_BINARY_DIR}/page.c)
  set(page_files page.html page.css embed.cmake ${page_scripts})
  list(TRANSFORM page_files PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
  add_custom_command(OUTPUT ${page_source}
                     COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page_source} -P ${CMAKE_CURRENT_LIST_FILE}
                     DEPENDS ${page_files} VERBATIM)
  target_sources(parnmf_workflow PRIVATE ${page_source})
  return()
endif()

cmake_minimum_required(VERSION 3.22)

function(inline_file name reference tag)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${name} content)
  string(REPLACE "${reference}" "<${tag}>\n${content}</${tag}>" page "${page}")
  set(page "${page}" PARENT_SCOPE)
endfunction()

function(append_array name text)
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(APPEND ${OUTPUT} "const unsigned char ${name}[] = {${bytes}0};\n")
endfunction()

file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
inline_file(page.css "<link rel=\"stylesheet\" href=\"page.css\">" style)
foreach(script ${page_scripts})
  inline_file(${script} "<script src=\"${script}\"></script>" script)
endforeach()

string(FIND "${page}" "@DATA@" split)
string(SUBSTRING "${page}" 0 ${split} before)
math(EXPR split "${split} + 6")
string(SUBSTRING "${page}" ${split} -1 after)
file(WRITE ${OUTPUT} "#include \"workflow/page/page.h\"\n")
append_array(page_before_data "${before}")
append_array(page_after_data "${after}")

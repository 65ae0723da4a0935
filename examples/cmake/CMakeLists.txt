# Lowers a shader at build time, and again whenever it or a file that it includes changes.
cmake_minimum_required(VERSION 3.21) # The first with DEPFILE for every generator.
project(shaders LANGUAGES NONE)

find_program(LOWTIDE lowtide REQUIRED)
set(LOWTIDE_TARGET core32 CACHE STRING "A preset, or the absolute path of a profile")

function(lower_shader source output)
  # CMake reads a relative path in a depfile as relative to the build folder.
  cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  cmake_path(ABSOLUTE_PATH output BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${LOWTIDE}" lower "${source}" -o "${output}" --target "${LOWTIDE_TARGET}"
            -I "${CMAKE_CURRENT_SOURCE_DIR}/include" --depfile "${output}.d"
    DEPENDS "${source}" "${LOWTIDE}"
    DEPFILE "${output}.d"
    VERBATIM
  )
endfunction()

lower_shader(tiles.comp tiles.spv)
add_custom_target(shaders ALL DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/tiles.spv")

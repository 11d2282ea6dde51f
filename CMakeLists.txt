cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

# Tools/package_extension.py sets the languages to NONE, so that it needs no compiler.
project(XRayCAD ${XRayCAD_LANGUAGES})

# example.invalid is a placeholder; see "Listing the extension" in Docs/architecture.md.
set(EXTENSION_HOMEPAGE "https://example.invalid/SlicerXRayCAD")
set(EXTENSION_ICONURL "https://example.invalid/SlicerXRayCAD/Resources/XRayCAD.png")
set(EXTENSION_SCREENSHOTURLS "https://example.invalid/SlicerXRayCAD/Resources/Screenshots/PeriapicalCAD.png")
set(EXTENSION_CATEGORY "Quantification")
set(EXTENSION_CONTRIBUTORS "The XRayCAD contributors")
set(EXTENSION_DESCRIPTION "Segments and measures lesions at tooth roots in dental CBCT, and screens chest radiographs for dust disease. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

function(xraycad_find_files result)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# All modules land in one folder on Slicer's Python path, and the engine beside them.
xraycad_find_files(engine_scripts xraycad/*.py)
xraycad_find_files(engine_resources xraycad/*.html xraycad/*.js xraycad/*.json xraycad/*.npz xraycad/*.pyi xraycad/*.ui)
slicerMacroBuildScriptedModule(
  NAME XRayCADEngine
  SCRIPTS ${engine_scripts}
  RESOURCES ${engine_resources}
  )

function(xraycad_add_module name)
  xraycad_find_files(scripts *.py)
  xraycad_find_files(resources Resources/*.png Resources/*.ui)
  slicerMacroBuildScriptedModule(
    NAME ${name}
    SCRIPTS ${scripts}
    RESOURCES ${resources}
    WITH_GENERIC_TESTS
    )
  if(BUILD_TESTING)
    slicer_add_python_unittest(SCRIPT ${name}.py)
  endif()
endfunction()

add_subdirectory(PeriapicalCAD)
add_subdirectory(PneumoCAD)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

# A script for `cmake -DPAGE=folder -DOUTPUT=file.cpp -P`. It joins the report's HTML, CSS and
# JavaScript into one document, and writes that as the C++ function page_template().
cmake_minimum_required(VERSION 3.22)

# A browser drops carriage returns before it hashes an element.
function(read_all result)
  set(all "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    string(REPLACE "\r" "" text "${text}")
    string(APPEND all "${text}")
  endforeach()
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

# The SHA-256 of a text in base64, as a Content-Security-Policy takes it.
function(policy_hash result text)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  set(letters "")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING ${hex}00 ${at} 3 digits)
    math(EXPR high "0x${digits} / 64")
    math(EXPR low "0x${digits} % 64")
    string(SUBSTRING ${alphabet} ${high} 1 first)
    string(SUBSTRING ${alphabet} ${low} 1 second)
    string(APPEND letters ${first}${second})
  endforeach()
  string(SUBSTRING ${letters} 0 43 letters)
  set(${result} "sha256-${letters}=" PARENT_SCOPE)
endfunction()

# In the order of their names, so print.css comes after what it overrides.
file(GLOB styles ${PAGE}/*.css)
read_all(style ${styles})

# The modules become one, so their top-level names must differ. Only main.js, the last, runs anything.
file(GLOB modules ${PAGE}/*.js)
list(REMOVE_ITEM modules ${PAGE}/main.js)
read_all(script ${modules} ${PAGE}/main.js)
string(REGEX REPLACE "import {[^}]*} from \"[^\"]*\";\n" "" script "${script}")

policy_hash(style_hash "${style}")
policy_hash(script_hash "${script}")
read_all(page ${PAGE}/page.html)
foreach(part style_hash script_hash style script)
  string(REPLACE "{{${part}}}" "${${part}}" page "${page}")
endforeach()

file(WRITE ${OUTPUT} "#include \"pipeline/report/summary.hpp\"

std::string_view scpipe::report::page_template() {
  return R\"page(${page})page\";
}
")

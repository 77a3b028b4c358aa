#pragma once

#include <string>

namespace scpipe::cuda {

// One of NVIDIA's libraries, loaded when it is needed and never unloaded. Together they are over a
// gigabyte: linking them would slow every start, and keep the program off hosts that lack them.
class SharedLibrary {
 public:
  SharedLibrary(const std::string& name, int major_version);

  template <typename Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol));
  }

 private:
  void* address(const char* symbol) const;

  std::string file_;
  void* handle_;
};

}  // namespace scpipe::cuda

// A member that points to `function` in the SharedLibrary member `library`, with its declared type.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name being declared, not an expression
#define SCPIPE_IMPORT(member, function) \
  decltype(&(function)) member = library.find<decltype(function)>(#function)
// NOLINTEND(bugprone-macro-parentheses)

#pragma once

#include <algorithm>
#include <functional>
#include <type_traits>
#include <vector>

namespace scpipe {

template <typename List, typename Value>
bool contains(const List& list, const Value& value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

// What `function`, which may be a pointer to a member, gives for each element.
template <typename List, typename Function>
auto mapped(const List& list, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *list.begin()))>> results;
  results.reserve(list.size());
  for (const auto& element : list) results.push_back(std::invoke(function, element));
  return results;
}

}  // namespace scpipe

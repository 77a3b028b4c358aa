#include "core/context.hpp"

#include <utility>

namespace scpipe {
namespace {

thread_local Context* in_scope = nullptr;

}  // namespace

Context::Scope::Scope(Context& context) : outer_(std::exchange(in_scope, &context)) {}

Context::Scope::~Scope() {
  in_scope = outer_;
}

Context& Context::current() {
  if (in_scope != nullptr) return *in_scope;
  thread_local Context own;
  return own;
}

void Context::stop(std::exception_ptr cause) {
  std::call_once(first_cause_, [&] { cause_ = std::move(cause); });
  is_stopped_ = true;
}

std::future<void> in_background(std::function<void()> job) {
  return std::async(std::launch::async, [&context = Context::current(), job = std::move(job)] {
    const Context::Scope scope(context);
    try {
      job();
    } catch (...) {
      context.stop(std::current_exception());
      throw;
    }
  });
}

}  // namespace scpipe

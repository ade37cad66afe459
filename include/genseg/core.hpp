// Errors, ownership, threads and progress. Part of genseg.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "../genseg.h"

namespace genseg {

/// A failed call: the library's message and status.
class Error : public std::runtime_error {
  public:
    Error(GensegStatus status, const char *message) : std::runtime_error(message), status_(status) {}
    GensegStatus status() const noexcept { return status_; }

  private:
    GensegStatus status_;
};

/// Throws unless `status`, which a C call has just returned, is GENSEG_OK.
inline void check(GensegStatus status) {
    if (status != GENSEG_OK) throw Error(status, genseg_last_error());
}

/// Owns a C handle.
template <class T, void (*Free)(T *)> class Handle {
  public:
    using Raw = T;
    /// The handle, for the C API.
    T *get() const noexcept { return handle_.get(); }

  protected:
    explicit Handle(T *handle) noexcept : handle_(handle, Free) {}

  private:
    std::unique_ptr<T, void (*)(T *)> handle_;
};

namespace detail {

/// Calls `function(arguments..., &out)`.
template <class Out, class Function, class... Arguments> Out query(Function function, Arguments... arguments) {
    Out out{};
    check(function(arguments..., &out));
    return out;
}

template <class T> const T *pointer(const std::optional<T> &value) { return value ? &*value : nullptr; }

/// A C struct of settings that starts at its defaults.
template <class T, GensegStatus (*Init)(T *, std::size_t)> struct Settings : T {
    Settings() : T() { check(Init(this, sizeof(T))); }
};

} // namespace detail

/// Worker threads. 0 means one for each core, and 1 starts none.
class Threads : public Handle<GensegThreads, genseg_threads_free> {
  public:
    explicit Threads(std::size_t count = 0) : Handle(detail::query<Raw *>(genseg_threads_new, count)) {}
    std::size_t count() const { return detail::query<std::size_t>(genseg_threads_count, get()); }
};

/// The answer of a progress callback.
enum class Flow { Continue, Cancel };

/// What a call may use, and how it reports. The default works on the calling thread.
struct Run {
    Run() = default;
    Run(const Threads &threads) : threads(threads.get()) {}

    /// Borrowed: the Threads must outlive the calls.
    const GensegThreads *threads = nullptr;
    /// In bytes; 8 GiB if unset.
    std::optional<std::uint64_t> memory_limit;
    /// Runs on the calling thread. If it throws, the call is cancelled and then throws that exception.
    std::function<Flow(float)> progress;
};

namespace detail {

/// One C call under a Run. No exception may unwind through the library, so a callback's waits here.
class Call {
  public:
    explicit Call(const Run &run) : run_(run) {}

    /// Calls `body(const GensegRun *)`, which returns a status.
    template <class Body> void operator()(Body body) {
        Settings<GensegRun, genseg_run_init> raw;
        raw.threads = run_.threads;
        raw.memory_limit = run_.memory_limit.value_or(raw.memory_limit);
        raw.progress = run_.progress ? report : nullptr;
        raw.user = this;
        const GensegStatus status = body(&raw);
        if (thrown_) std::rethrow_exception(thrown_);
        check(status);
    }

    /// Calls `function(arguments..., run, &out)`.
    template <class Out, class Function, class... Arguments> Out query(Function function, Arguments... arguments) {
        Out out{};
        (*this)([&](const GensegRun *run) { return function(arguments..., run, &out); });
        return out;
    }

    /// Calls `function(arguments..., run, buffer, size)`.
    template <class T, class Function, class... Arguments>
    std::vector<T> fill(std::size_t size, Function function, Arguments... arguments) {
        std::vector<T> out(size);
        (*this)([&](const GensegRun *run) { return function(arguments..., run, out.data(), size); });
        return out;
    }

    /// Calls `function(arguments..., count, run, handles)`.
    template <class Owner, class Function, class... Arguments>
    std::vector<Owner> create_each(std::size_t count, Function function, Arguments... arguments) {
        std::vector<typename Owner::Raw *> handles(count);
        std::vector<Owner> owners;
        owners.reserve(count);
        (*this)([&](const GensegRun *run) { return function(arguments..., count, run, handles.data()); });
        for (auto *handle : handles) owners.emplace_back(handle);
        return owners;
    }

  private:
    static int report(float fraction, void *user) noexcept {
        auto &call = *static_cast<Call *>(user);
        try {
            return call.thrown_ || call.run_.progress(fraction) == Flow::Cancel;
        } catch (...) {
            call.thrown_ = std::current_exception();
            return 1;
        }
    }

    const Run &run_;
    std::exception_ptr thrown_;
};

} // namespace detail
} // namespace genseg

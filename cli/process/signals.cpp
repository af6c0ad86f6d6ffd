#include "process/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace tandem::cli {
namespace {

// A signal handler can reach only globals.
std::atomic<bool> is_deferring = false;
std::atomic<bool> has_seen_sigpipe = false;
std::atomic<int> pending_status = 0;
std::atomic<std::int64_t> first_interrupt_ms = 0;

void on_interrupt(int signal) {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const std::int64_t now_ms = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  std::int64_t first_ms = 0;
  // `timeout` and batch systems send one request twice: to the process, and to its group.
  const bool is_insistent = !first_interrupt_ms.compare_exchange_strong(first_ms, now_ms) && now_ms - first_ms >= 1000;
  if (!is_deferring || is_insistent) _exit(128 + signal);
  pending_status = 128 + signal;
}

void install(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void handle_signals() {
  install(SIGINT, on_interrupt);
  install(SIGTERM, on_interrupt);
  install(SIGPIPE, [](int) { has_seen_sigpipe = true; });
  // A file size limit then fails the write, and the unfinished file is removed.
  install(SIGXFSZ, SIG_IGN);
}

void defer_interrupts() { is_deferring = true; }
int interrupt_status() { return pending_status; }
bool is_pipe_closed() { return has_seen_sigpipe; }

}  // namespace tandem::cli

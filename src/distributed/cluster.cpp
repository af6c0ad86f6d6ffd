#include <sched.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "core/fail.h"
#include "core/parallel.h"
#include "distributed/collectives.h"
#include "distributed/state.h"

namespace tandem {
namespace {

// The others come to a roll call at their next exchange, which may follow a long piece of work.
constexpr double patience_in_failure = 5;

// An error travels as its position here and its message. Derived kinds come first.
template <class... Kinds>
struct Catalogue {
  static char position_of(const std::exception& error) {
    const std::array matches = {(dynamic_cast<const Kinds*>(&error) != nullptr)...};
    return static_cast<char>(std::find(matches.begin(), matches.end() - 1, true) - matches.begin());
  }
  static std::exception_ptr make(std::size_t position, const std::string& message) {
    return std::array{std::make_exception_ptr(Kinds(message))...}.at(position);
  }
};
using ErrorKinds =
    Catalogue<OptionError, ShapeError, DtypeError, DataError, FileError, DeviceError, MemoryError, Interrupted, Error>;

std::string current_failure() {
  const auto text = [](const std::exception& error) {
    return ErrorKinds::position_of(error) + std::string(error.what());
  };
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return text(MemoryError("out of memory"));
  } catch (const std::exception& error) {
    return text(error);
  } catch (...) {
    return text(Error("an unknown error"));
  }
}

struct Seat {
  std::array<char, 256> machine = {};
  cpu_set_t cores = {};
};

}  // namespace

bool Cluster::State::send(Outgoing sends, Incoming receives, double patience) {
  parallel_copy(receives[rank].data(), sends[rank].data(), sends[rank].size());
  sends[rank] = receives[rank] = {};
  for (const auto& piece : sends) bytes_sent += piece.size();
  return transport->exchange(sends, receives, patience);
}

bool Cluster::State::swap_numbers(const std::vector<Index>& numbers, std::vector<Index>& heard, double patience) {
  Outgoing sends;
  Incoming receives;
  for (int other = 0; other < size; ++other) {
    sends.push_back(std::as_bytes(std::span(numbers).subspan(other, 1)));
    receives.push_back(std::as_writable_bytes(std::span(heard).subspan(other, 1)));
  }
  return send(sends, receives, patience);
}

void Cluster::State::share_failure(const std::vector<Index>& heard, std::string text) {
  const auto has_failed = [](Index number) { return number < 0; };
  const auto speaker = std::ranges::find_if(heard, has_failed) - heard.begin();
  std::string told(-heard[speaker], 0);
  Incoming receives(size);
  receives[speaker] = std::as_writable_bytes(std::span(told));
  send(Outgoing(size, std::as_bytes(std::span(text).first(rank == speaker ? text.size() : 0))), receives, HUGE_VAL);
  const std::string who = std::ranges::all_of(heard, has_failed) ? "" : fmt::format("rank {}: ", speaker);
  failure = ErrorKinds::make(told[0], who + told.substr(1));
}

std::vector<Index> Cluster::State::roll_call(const std::vector<Index>& numbers) {
  if (!failure) {
    std::vector<Index> heard(size);
    swap_numbers(numbers, heard, HUGE_VAL);
    if (std::ranges::min(heard) >= 0) return heard;
    share_failure(heard, {});
  }
  std::rethrow_exception(depth > 0 || is_abandoned ? failure : std::exchange(failure, nullptr));
}

void Cluster::State::transfer(const Outgoing& sends, const Incoming& receives) {
  roll_call(std::vector<Index>(size));  // Making room may have failed somewhere.
  send(sends, receives, HUGE_VAL);
}

void Cluster::State::announce_failure() {
  const std::string text = current_failure();
  // After giving up, the transport may still use these.
  auto numbers = std::make_unique<std::array<std::vector<Index>, 2>>();
  auto& [told, heard] = *numbers;
  told = heard = std::vector<Index>(size, -std::ssize(text));
  if (swap_numbers(told, heard, patience_in_failure)) return share_failure(heard, text);
  std::ignore = numbers.release();
  is_abandoned = true;
  failure = ErrorKinds::make(text[0], fmt::format("rank {}: {}", rank, text.substr(1)));
}

Cluster::Cluster(std::shared_ptr<Transport> transport) {
  if (transport->size() == 1) return;
  state_ = std::make_shared<State>();
  state_->rank = transport->rank();
  state_->size = transport->size();
  state_->transport = std::move(transport);

  Seat own;
  gethostname(own.machine.data(), own.machine.size() - 1);
  sched_getaffinity(0, sizeof(own.cores), &own.cores);
  const std::vector<Seat> seats = gather_values(*this, own);
  state_->local_rank =
      static_cast<int>(std::ranges::count(std::span(seats).first(rank()), own.machine, &Seat::machine));
  state_->ranks_on_own_cores = static_cast<int>(std::ranges::count_if(
      seats, [&](const Seat& seat) { return seat.machine == own.machine && CPU_EQUAL(&seat.cores, &own.cores); }));
}

int Cluster::rank() const { return state_ ? state_->rank : 0; }
int Cluster::size() const { return state_ ? state_->size : 1; }
int Cluster::local_rank() const { return state_ ? state_->local_rank : 0; }
int Cluster::ranks_on_own_cores() const { return state_ ? state_->ranks_on_own_cores : 1; }
std::uint64_t Cluster::bytes_sent() const { return state_ ? state_->bytes_sent : 0; }
bool Cluster::is_abandoned() const { return state_ && state_->is_abandoned; }

void Cluster::together(const std::function<void()>& work) const {
  if (!state_) return work();
  State& state = *state_;
  ++state.depth;
  try {
    work();
    state.roll_call(std::vector<Index>(size()));
  } catch (...) {
    if (!state.failure) state.announce_failure();
  }
  const bool is_over = --state.depth == 0 && !state.is_abandoned;
  if (state.failure) std::rethrow_exception(is_over ? std::exchange(state.failure, nullptr) : state.failure);
}

Index Cluster::sum(Index own) const { return starts_of(*this, own).back(); }

std::vector<std::string> Cluster::gather(std::string_view own) const {
  return exchange_bytes(*this, std::vector<std::string_view>(size(), own));
}

}  // namespace tandem

#include "io/cells/time_cells.h"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <span>
#include <tuple>

#include "core/words.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

constexpr std::int64_t nanos_per_second = 1'000'000'000, seconds_per_day = 86'400;
constexpr std::array<std::string_view, 12> month_names = {"January",   "February", "March",    "April",
                                                          "May",       "June",     "July",     "August",
                                                          "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> weekday_names = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                           "Friday", "Saturday", "Sunday"};

// The quotient rounded down, and a remainder of at least 0.
std::pair<std::int64_t, std::int64_t> floor_divide(std::int64_t count, std::int64_t unit) {
  const std::int64_t rest = count % unit;
  return {count / unit - (rest < 0 ? 1 : 0), rest < 0 ? rest + unit : rest};
}

// Seconds and nanoseconds, each of any sign.
struct Span {
  std::int64_t seconds = 0, nanoseconds = 0;
};

Cell cell_of(CellKind kind, Span span) {
  const auto [carry, rest] = floor_divide(span.nanoseconds, nanos_per_second);
  const std::int64_t whole = span.seconds + carry;
  const auto fraction = [](std::int64_t count) { return static_cast<double>(count) / nanos_per_second; };
  // Adding a fraction to a negative whole would cancel the digits of a short duration.
  const double number = whole < 0 && rest > 0 ? static_cast<double>(whole + 1) - fraction(nanos_per_second - rest)
                                              : static_cast<double>(whole) + fraction(rest);
  return {kind, static_cast<std::int32_t>(rest), number, whole};
}

std::optional<std::int64_t> days_since_1970(std::int64_t year, std::int64_t month, std::int64_t day) {
  using namespace std::chrono;
  if (std::abs(year) > 30'000 || month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const year_month_day date =
      std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  return date.ok() ? std::optional(sys_days(date).time_since_epoch().count()) : std::nullopt;
}

std::optional<std::int64_t> take_count(std::string_view& text, std::size_t fewest_digits, std::size_t most_digits) {
  const std::string_view digits = take_digits(text);
  return digits.size() >= fewest_digits && digits.size() <= most_digits ? parse_integer(digits) : std::nullopt;
}

// Removes a decimal mark with its digits, and returns them in nanoseconds.
std::int64_t take_fraction(std::string_view& text) {
  if (text.size() < 2 || (text[0] != '.' && text[0] != ',') || !is_digit(text[1])) return 0;
  text.remove_prefix(1);
  std::int64_t nanoseconds = 0;
  for (std::int64_t unit = nanos_per_second; const char digit : take_digits(text))
    nanoseconds += (digit - '0') * (unit /= 10);
  return nanoseconds;
}

// Removes one of the names, or its first three or more letters, and returns its number from 1. Gives 0 for other text.
std::int64_t take_name(std::string_view& text, std::span<const std::string_view> names) {
  const std::string_view word = text.substr(0, std::ranges::find_if_not(text, is_letter) - text.begin());
  for (std::size_t i = 0; i < names.size() && word.size() >= 3; ++i) {
    if (!equal_ignoring_case(word, names[i].substr(0, word.size()))) continue;
    text.remove_prefix(word.size());
    return static_cast<std::int64_t>(i) + 1;
  }
  return 0;
}

// H:MM or H:MM:SS.F, and then AM or PM if the clock has 12 hours.
std::optional<Span> take_clock(std::string_view& text, std::size_t most_hour_digits) {
  std::optional<std::int64_t> hours = take_count(text, 1, most_hour_digits);
  const std::int64_t minutes = hours && take_prefix(text, ":") ? take_count(text, 2, 2).value_or(60) : 60;
  const bool has_seconds = take_prefix(text, ":");
  const std::int64_t seconds = has_seconds ? take_count(text, 2, 2).value_or(61) : 0;
  if (!hours || minutes > 59 || seconds > 60) return std::nullopt;
  const std::int64_t nanoseconds = has_seconds ? take_fraction(text) : 0;
  const std::string_view rest = text.substr(text.starts_with(' ') ? 1 : text.starts_with("\u202f") ? 3 : 0);
  if (const bool is_late = equal_ignoring_case(rest.substr(0, 2), "pm");
      is_late || equal_ignoring_case(rest.substr(0, 2), "am")) {
    if (*hours > 12) return std::nullopt;
    hours = *hours % 12 + (is_late ? 12 : 0);
    text = rest.substr(2);
  }
  return Span{*hours * 3600 + minutes * 60 + seconds, nanoseconds};
}

// The seconds by which a time zone is ahead of UTC: Z, UTC, +01, +0100 or +01:00.
std::optional<std::int64_t> parse_zone(std::string_view text) {
  if (text == "Z" || ((take_prefix(text, "UTC") || take_prefix(text, "GMT")) && text.empty())) return 0;
  const std::int64_t sign = take_prefix(text, "+") ? 1 : take_prefix(text, "-") ? -1 : 0;
  std::string digits(take_digits(text));
  if (digits.size() == 2) digits += take_prefix(text, ":") ? take_digits(text) : "00";
  if (sign == 0 || digits.size() != 4 || !text.empty()) return std::nullopt;
  const std::int64_t offset = parse_integer(digits).value_or(0);
  if (offset / 100 > 23 || offset % 100 > 59) return std::nullopt;
  return sign * (offset / 100 * 3600 + offset % 100 * 60);
}

// One of a date's three parts. A month's name has no digits.
struct DatePart {
  std::int64_t value = 0;
  std::size_t digits = 0;
};
using DateParts = std::array<DatePart, 3>;

std::optional<DateParts> take_date_parts(std::string_view& text) {
  DateParts parts;
  std::array<std::string_view, 2> separators;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) {
      separators[i - 1] = text.substr(0, text.find_first_not_of("-/., "));
      text.remove_prefix(separators[i - 1].size());
    }
    const std::string_view digits = take_digits(text);
    if (digits.size() == 3 || digits.size() > 4) return std::nullopt;
    parts[i] = {digits.empty() ? take_name(text, month_names) : parse_integer(digits).value_or(0), digits.size()};
    if (digits.empty() && parts[i].value == 0) return std::nullopt;
  }
  if (std::ranges::count(parts, 0U, &DatePart::digits) > 0) return parts;
  const bool is_separated =
      separators[0] == separators[1] && separators[0].size() == 1 && separators[0].find_first_of("-/.") == 0;
  // 1.2.10 is more often a version.
  const bool is_short = separators[0] == "." && parts[0].digits + parts[1].digits + parts[2].digits < 6;
  return is_separated && !is_short ? std::optional(parts) : std::nullopt;
}

std::optional<std::int64_t> days_in_order(const DateParts& parts, DateOrder order) {
  const auto [year, month, day] = order == DateOrder::ymd   ? parts
                                  : order == DateOrder::dmy ? DateParts{parts[2], parts[1], parts[0]}
                                                            : DateParts{parts[2], parts[0], parts[1]};
  if (year.digits < 2 || month.digits > 2 || day.digits == 0 || day.digits > 2) return std::nullopt;
  const std::int64_t century = year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900;  // As POSIX has it.
  return days_since_1970(century + year.value, month.value, day.value);
}

std::optional<Cell> date_of(const DateParts& parts, std::optional<DateOrder> order) {
  const bool has_century = parts[0].digits == 4 || parts[2].digits == 4;
  const bool is_plain = has_century && (parts[0].digits == 4 || parts[0].digits == 0 || parts[1].digits == 0);
  std::optional<std::int64_t> found;
  for (const DateOrder tried : {DateOrder::ymd, DateOrder::dmy, DateOrder::mdy}) {
    const std::optional<std::int64_t> days =
        is_plain || order.value_or(tried) == tried ? days_in_order(parts, tried) : std::nullopt;
    if (!days) continue;
    if (found.value_or(*days) != *days || (!has_century && !order)) return Cell{CellKind::ambiguous_date};
    found = days;
  }
  return found ? std::optional(cell_of(CellKind::date, {*found * seconds_per_day})) : std::nullopt;
}

// The first day of 2024-04 or 2024Q2, as pandas writes its periods.
std::optional<Cell> parse_month(std::string_view text) {
  const std::optional<std::int64_t> year = take_count(text, 4, 4);
  const bool is_quarter = take_prefix(text, "Q") || take_prefix(text, "-Q");
  const std::size_t digits = is_quarter ? 1 : 2;
  const std::int64_t count = is_quarter || take_prefix(text, "-") ? take_count(text, digits, digits).value_or(0) : 0;
  if (!year || *year < 1600 || *year > 2200 || !text.empty()) return std::nullopt;  // Others are more often codes.
  const std::optional<std::int64_t> days = days_since_1970(*year, is_quarter ? 3 * count - 2 : count, 1);
  return days ? std::optional(cell_of(CellKind::date, {*days * seconds_per_day})) : std::nullopt;
}

std::optional<Cell> parse_instant(std::string_view text, std::optional<DateOrder> order) {
  if (const std::optional<Cell> month = text.size() <= 7 ? parse_month(text) : std::nullopt) return month;
  if (take_name(text, weekday_names) != 0 && !take_prefix(text, ", ") && !take_prefix(text, " ")) return std::nullopt;
  const std::optional<DateParts> parts = take_date_parts(text);
  const std::optional<Cell> date = parts ? date_of(*parts, order) : std::nullopt;
  if (!date || text.empty()) return date;
  if (!take_prefix(text, "T") && !take_prefix(text, ", ") && !take_prefix(text, " ")) return std::nullopt;
  const std::optional<Span> clock = take_clock(text, 2);
  if (!clock || clock->seconds > seconds_per_day) return std::nullopt;
  take_prefix(text, " ");
  const std::optional<std::int64_t> zone = text.empty() ? 0 : parse_zone(text);
  // A name such as IST stands for several zones.
  const bool is_zone_name = text.size() <= 5 && std::ranges::all_of(text, [](char c) { return c >= 'A' && c <= 'Z'; });
  if (!zone) return is_zone_name ? std::optional(Cell{CellKind::ambiguous_date}) : std::nullopt;
  if (date->kind == CellKind::ambiguous_date) return date;
  return cell_of(text.empty() ? CellKind::instant : CellKind::utc_instant,
                 {date->whole + clock->seconds - *zone, clock->nanoseconds});
}

// ISO 8601's P1DT2H30M, after its P. Months and years have no fixed length.
std::optional<Span> parse_period(std::string_view text) {
  Span span;
  std::string_view letters = "WD";
  for (bool has_clock = false; !text.empty(); text.remove_prefix(1)) {
    if (!has_clock && take_prefix(text, "T")) std::tie(has_clock, letters) = std::pair(true, "HMS");
    const std::optional<std::int64_t> count = take_count(text, 1, 12);
    const std::int64_t nanoseconds = take_fraction(text);
    const std::size_t place = text.empty() ? std::string_view::npos : letters.find(text[0]);
    if (!count || place == std::string_view::npos || (nanoseconds != 0 && text[0] != 'S')) return std::nullopt;
    constexpr std::array<std::int64_t, 5> lengths = {7 * seconds_per_day, seconds_per_day, 3600, 60, 1};
    span = {span.seconds + *count * lengths[std::string_view("WDHMS").find(text[0])], nanoseconds};
    letters.remove_prefix(place + 1);
  }
  return span;
}

// A clock's 26:03:04, ISO 8601's period, or "-1 days +23:00:00" and "1 day, 2:03:04" as pandas and Python write them.
std::optional<Cell> parse_duration(std::string_view text) {
  const std::int64_t sign = take_prefix(text, "-") ? -1 : 1;
  std::string_view rest = text;
  const std::optional<std::int64_t> days = take_count(rest, 1, 9);
  const bool has_days = days && take_prefix(rest, " day");
  std::optional<Span> span;
  if (has_days) {
    for (const char* filler : {"s", ",", " ", "+"}) take_prefix(rest, filler);
    span = rest.empty() ? Span() : take_clock(rest, 2);
    if (!span || !rest.empty()) return std::nullopt;
    return cell_of(CellKind::duration, {sign * *days * seconds_per_day + span->seconds, span->nanoseconds});
  }
  if (text.size() > 2 && take_prefix(text, "P")) {
    span = parse_period(text);
  } else if (span = take_clock(text, 12); !text.empty()) {
    return std::nullopt;
  }
  if (!span) return std::nullopt;
  return cell_of(CellKind::duration, {sign * span->seconds, sign * span->nanoseconds});
}

// H:MM:SS with as many thousandths, millionths or finer digits as are needed.
std::string clock_text(std::uint64_t seconds, std::int64_t nanoseconds) {
  std::string fraction = fmt::format("{:09}", nanoseconds);
  while (fraction.ends_with("000")) fraction.resize(fraction.size() - 3);
  return fmt::format("{:02}:{:02}:{:02}{}{}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     fraction.empty() ? "" : ".", fraction);
}

}  // namespace

std::optional<Cell> parse_time(std::string_view text, std::optional<DateOrder> order) {
  const std::optional<Cell> instant = parse_instant(text, order);
  return instant ? instant : parse_duration(text);
}

Cell time_cell(TimeKind kind, std::int64_t ticks, const TickUnit& unit) {
  constexpr std::array kinds = {CellKind::date, CellKind::instant, CellKind::utc_instant, CellKind::duration};
  const auto [count, rest] = floor_divide(ticks, unit.per_second);
  const Cell overflow = real_cell(ticks < 0 ? -HUGE_VAL : HUGE_VAL);
  std::int64_t seconds = 0;
  if (__builtin_mul_overflow(count, unit.months > 0 ? unit.months : unit.seconds, &seconds)) return overflow;
  if (unit.months > 0) {
    const auto [years, month] = floor_divide(seconds, 12);
    const std::optional<std::int64_t> days = days_since_1970(1970 + years, month + 1, 1);
    if (!days) return overflow;
    seconds = *days * seconds_per_day;
  }
  const bool is_finer = unit.per_second > nanos_per_second;
  const std::int64_t nanoseconds =
      is_finer ? rest / (unit.per_second / nanos_per_second) : rest * (nanos_per_second / unit.per_second);
  Cell cell = cell_of(kinds[static_cast<int>(kind)], {seconds, nanoseconds});
  if (is_finer) cell.number = static_cast<double>(ticks) / static_cast<double>(unit.per_second);
  return cell;
}

TimeKind time_kind_of(CellKinds kinds) {
  if (is_among(CellKind::duration, kinds)) return TimeKind::duration;
  if (is_among(CellKind::utc_instant, kinds)) return TimeKind::utc_instant;
  return is_among(CellKind::instant, kinds) ? TimeKind::instant : TimeKind::date;
}

std::string time_text(const Cell& time) {
  if (time.kind == CellKind::duration) {
    if (time.whole >= 0) return clock_text(time.whole, time.nanoseconds);
    const bool borrows = time.nanoseconds > 0;
    return fmt::format("-{}", clock_text(-static_cast<std::uint64_t>(time.whole) - (borrows ? 1 : 0),
                                         borrows ? nanos_per_second - time.nanoseconds : 0));
  }
  const auto [days, seconds] = floor_divide(time.whole, seconds_per_day);
  if (std::abs(days) > 10'000'000) return fmt::format("{}", time.number);  // Beyond the calendar's years.
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  std::string text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  if (time.kind != CellKind::date) text += fmt::format("T{}", clock_text(seconds, time.nanoseconds));
  return time.kind == CellKind::utc_instant ? text + "Z" : text;
}

}  // namespace tandem

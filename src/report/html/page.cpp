// A page's style and outline, and the parts that are plain text.

#include <fmt/core.h>

#include <algorithm>

#include "report/html/escape.h"
#include "tandem/core/version.h"
#include "tandem/report/internal/html.h"

namespace tandem {
namespace {

constexpr std::size_t most_rows = 1000;

constexpr std::string_view style = R"css(
:root{color-scheme:light dark;--page:#fff;--ink:#1c2128;--faint:#59636e;--rule:#dde2e8;--panel:#f4f6f8;
--c0:#1565c0;--c1:#c75000;--c2:#00796b;--good:#1a7f37;--bad:#c62828;--heat:21,101,192}
@media (prefers-color-scheme:dark){:root{--page:#11151b;--ink:#e4e9ef;--faint:#9ba6b2;--rule:#2e3640;--panel:#1a2028;
--c0:#64b5f6;--c1:#ffab5e;--c2:#4dd0b8;--good:#56d364;--bad:#ff7b72;--heat:47,129,247}}
*{box-sizing:border-box}
body{margin:0 auto;padding:1.5rem 1rem 3rem;max-width:68rem;background:var(--page);color:var(--ink);
font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}
h1{font-size:1.6rem;line-height:1.25;margin:0}
h2{font-size:1.15rem;margin:2rem 0 .75rem;padding-bottom:.25rem;border-bottom:1px solid var(--rule)}
p{color:var(--faint);margin:.5rem 0}
.good,.bad{color:var(--ink);background:var(--panel);border-left:4px solid var(--good);padding:.6rem .9rem;margin:1rem 0}
.bad{border-color:var(--bad)}
pre{background:var(--panel);padding:.75rem;border-radius:6px;white-space:pre-wrap;font-size:13px}
dl{display:grid;grid-template-columns:repeat(auto-fill,minmax(9.5rem,1fr));gap:.6rem 1rem;margin:1rem 0}
dl .wide{grid-column:1/-1}dt{color:var(--faint);font-size:13px}dd{margin:0;font-weight:600}.wide dd{font-weight:400}
.scroll{overflow-x:auto;margin:.75rem 0}
table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}
td,th{padding:.2rem .6rem;text-align:right;white-space:pre;border-bottom:1px solid var(--rule)}
th{color:var(--faint);font-weight:600}.text{text-align:left}
.heat td{text-align:center;padding:.25rem .3rem;background:rgba(var(--heat),var(--share,0))}
.heat{font-size:12px}.heat th{padding:.25rem .3rem}.heat thead th{text-align:center}
.charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(20rem,100%),1fr));gap:1.25rem 1.5rem;margin:1rem 0}
figure{margin:0;max-width:33rem;display:flex;flex-direction:column}figcaption{font-weight:600;margin-bottom:.35rem}
svg{width:100%;margin-top:auto;overflow:visible}
svg text{fill:var(--faint);font-size:13px;text-anchor:middle}svg .end{text-anchor:end}
.grid{fill:none;stroke:var(--rule)}rect{fill:var(--c0)}circle{fill:var(--c0);opacity:.5}
polyline{fill:none;stroke:var(--c);stroke-width:2;stroke-linejoin:round;stroke-linecap:round}
.c0{--c:var(--c0)}.c1{--c:var(--c1)}.c2{--c:var(--c2)}.limit{--c:var(--faint);stroke-dasharray:4 5;stroke-width:1.2}
polyline.c1{stroke-dasharray:6 4}
.key{font-weight:400;font-size:13px;color:var(--faint);margin-left:.5rem;display:inline-block}
.key:before{content:"";display:inline-block;width:1rem;margin-right:.3rem;vertical-align:middle;border-top:2px solid var(--c)}
.key.c1:before,.key.limit:before{border-top-style:dashed}
.bar{display:grid;grid-template-columns:1fr auto;gap:0 .75rem;font-size:13px;margin:.45rem 0}
.bar i{grid-column:1/-1;height:.7rem;min-width:2px;background:var(--c);border-radius:2px}
.map{max-width:50rem;margin:1rem 0}.map text{font-size:10px}@media (max-width:36rem){.map text{font-size:15px}}
figure:not(.chart)+.chart svg{margin-top:0}
.cells{stroke:var(--c0);shape-rendering:crispEdges}.dots{fill:none;stroke:var(--c);stroke-linecap:round}
.map .tag{fill:var(--ink);font-weight:700;stroke:var(--page);stroke-width:3;stroke-linejoin:round;paint-order:stroke}
.noise{--c:#8c959f;opacity:.5}.k0{--c:#2f7ed8}.k1{--c:#f08019}.k2{--c:#2ea44f}.k3{--c:#e0403f}.k4{--c:#9a62d6}
.k5{--c:#14b4c4}.k6{--c:#e668b3}.k7{--c:#c2b010}.k8{--c:#a8683f}.k9{--c:#86cf3c}
)css";

// Whether any cell of a column starts as no number does. Such a column is aligned on the left.
bool holds_text(const std::vector<std::vector<std::string>>& cells, std::size_t col) {
  return std::any_of(cells.begin() + 1, cells.end(), [&](const std::vector<std::string>& row) {
    return col < row.size() && !row[col].empty() && row[col].find_first_of("0123456789-+.") != 0;
  });
}

}  // namespace

void Page::add_heading(std::string_view text) { body_ += "<h2>" + escaped(text) + "</h2>\n"; }
void Page::add_paragraph(std::string_view text) { body_ += "<p>" + escaped(text, 2000) + "</p>\n"; }
void Page::add_code(std::string_view text) { body_ += "<pre>" + escaped(text, 100'000) + "</pre>\n"; }

void Page::add_verdict(bool is_good, std::string_view text) {
  body_ += fmt::format("<p class=\"{}\">{}</p>\n", is_good ? "good" : "bad", escaped(text, 2000));
}

void Page::add_facts(const Facts& facts) {
  Facts sorted = facts;
  const auto is_short = [](const auto& fact) { return fact.second.size() <= 24; };
  std::ranges::stable_partition(sorted, is_short);
  body_ += "<dl>";
  for (const auto& fact : sorted) {
    body_ += fmt::format("<div{}><dt>{}</dt><dd>{}</dd></div>", is_short(fact) ? "" : " class=\"wide\"",
                         escaped(fact.first), escaped(fact.second, 2000));
  }
  body_ += "</dl>\n";
}

void Page::add_table(const std::vector<std::vector<std::string>>& cells) {
  if (cells.size() < 2) return;
  std::vector<std::string_view> classes(cells[0].size());
  for (std::size_t col = 0; col < classes.size(); ++col) classes[col] = holds_text(cells, col) ? " class=\"text\"" : "";
  body_ += "<div class=\"scroll\"><table>\n";
  for (std::size_t row = 0; row < std::min(cells.size(), most_rows + 1); ++row) {
    body_ += "<tr>";
    for (std::size_t col = 0; col < std::min(classes.size(), cells[row].size()); ++col) {
      body_ += fmt::format("<{0}{1}>{2}</{0}>", row == 0 ? "th" : "td", classes[col], escaped(cells[row][col], 100));
    }
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
  if (cells.size() > most_rows + 1)
    add_paragraph(fmt::format("{} more rows are left out.", cells.size() - most_rows - 1));
}

std::string Page::html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
<p>Tandem {2}</p>
{3}</body>
</html>
)",
                     escaped(title_), style, version(), body_);
}

}  // namespace tandem

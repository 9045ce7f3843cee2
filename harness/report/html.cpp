#include <openssl/evp.h>

#include <array>

#include "harness/common/escape.h"
#include "harness/report/document.h"

namespace ballast::report {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light; --line: #dcdfe3; --faint: #666d75; }
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2125; background: #fff; max-width: 78rem;
  margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: break-word; }
h1 { font-size: 1.8rem; line-height: 1.2; margin: .5rem 0; }
h2 { font-size: 1.35rem; margin: 2.6rem 0 .6rem; padding-bottom: .2rem; border-bottom: 1px solid var(--line); }
h3, summary { font-size: 1.05rem; font-weight: 600; margin: 1.6rem 0 .3rem; }
summary { margin: .6rem 0; font-size: 1rem; cursor: pointer; }
p, ul { max-width: 52rem; margin: .5rem 0; }
ul { padding-left: 1.2rem; }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1.2rem; margin-top: .8rem; }
a { color: #0b62a4; }
.notes, figcaption { font-size: .875rem; color: var(--faint); max-width: 52rem; }
.wide { overflow-x: auto; margin: .8rem 0; width: fit-content; max-width: 100%;
  background: linear-gradient(to left, #fff 50%, #fff0) right / 3rem 100% no-repeat local,
    linear-gradient(to left, #0003, #0000) right / .9rem 100% no-repeat scroll; }
table { border-collapse: separate; border-spacing: 0; font-size: .92rem; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .65rem; text-align: center; vertical-align: top; white-space: nowrap; line-height: 1.35; }
thead th { vertical-align: bottom; }
thead tr:last-child th { border-bottom: 1.5px solid #1d2125; }
thead th[colspan]:not(:empty) { border-bottom: 1px solid var(--line); border-inline: .5rem solid #fff; }
tbody tr + tr > * { border-top: 1px solid var(--line); }
tbody th { font-weight: 400; }
tr > :first-child { position: sticky; left: 0; background: #fff; text-align: left; }
tbody th, .prose { white-space: normal; text-align: left; }
tbody th > span { display: block; width: max-content; max-width: min(22rem, 36vw); }
details tbody th > span { max-width: 52vw; }
td.prose { min-width: 9rem; overflow-wrap: anywhere; }
tbody tr.aside > * { border-top: 0; padding-top: 0; font-size: .82rem; font-style: italic; color: var(--faint); }
tr.aside th { padding-left: 1.4rem; }
tbody tr.heading > * { font-weight: 600; background: #f3f5f7; }
td small { display: block; font-size: .76rem; color: var(--faint); }
.faint { color: var(--faint); } .better { color: #0a6b3d; } .worse { color: #b3261e; }
figure { margin: 0; }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(21rem, 100%), 1fr)); gap: .5rem;
  align-items: start; margin-top: .5rem; }
.lone { display: inline-block; vertical-align: top; box-sizing: border-box; width: min(24rem, 100%); padding-right: .5rem; }
.panels img { width: 100%; max-width: 30rem; }
.sheet th, .sheet td, .sheet tbody tr > * { border: 0; padding: 1px; vertical-align: middle; }
.sheet thead tr:last-child th { border: 0; font-weight: 400; font-size: .8rem; color: var(--faint); }
.sheet tbody tr > th { padding-right: .6rem; }
.sheet img { display: block; width: 84px; }
img.coarse { image-rendering: pixelated; }
@media (max-width: 40rem) { table { font-size: .82rem; } th, td { padding: .3rem .4rem; } .sheet img { width: 48px; } }
@media print { nav { display: none; } .wide { overflow: visible; } table { font-size: .7rem; }
  tr, figure { break-inside: avoid; } .sheet img { width: 48px; } }
)";

constexpr int64_t kCoarseSide = 56;

std::string data_url(const std::string& type, const std::string& bytes) {
  std::string encoded((bytes.size() + 2) / 3 * 4 + 1, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(bytes.data()),
                                 static_cast<int>(bytes.size())));
  return "data:" + type + ";base64," + encoded;
}

std::string element(const std::string& tag, const std::string& text) {
  return text.empty() ? "" : fmt::format("<{0}>{1}</{0}>\n", tag, escape_html(text));
}

std::string elements(const std::string& tag, const std::vector<std::string>& texts) {
  std::string html;
  for (const auto& text : texts) html += element(tag, text);
  return html;
}

std::string line_heading(const std::string& label) {
  return "<th scope=\"row\"><span>" + escape_html(label) + "</span></th>";
}

std::string html_cell(const Cell& cell, const Column& column) {
  constexpr std::array kTones{"", " class=\"faint\"", " class=\"better\"", " class=\"worse\""};
  return fmt::format("<td{}>{}{}</td>",
                     column.prose ? " class=\"prose\"" : kTones.at(static_cast<size_t>(cell.tone)),
                     cell.bold ? "<b>" + escape_html(cell.text) + "</b>" : escape_html(cell.text),
                     cell.interval.empty() ? "" : " <small>" + cell.interval + "</small>");
}

std::string scrolling(const std::string& table) {
  return "<div class=\"wide\" tabindex=\"0\">" + table + "</div>\n";
}

std::string html_table(const Table& table) {
  std::string head, body;
  for (const auto& [group, span] : column_groups(table))
    head += fmt::format("<th colspan=\"{}\">{}</th>", span, escape_html(group));
  head = (head.empty() ? "" : "<tr>" + head + "</tr>\n") + "<tr>";
  for (const Column& column : table.columns)
    head += fmt::format("<th scope=\"col\"{}>{}</th>", column.prose ? " class=\"prose\"" : "",
                        escape_html(column.heading));
  for (const Line& line : table.lines) {
    constexpr std::array kOpenings{"<tr>", "<tr class=\"aside\">", "<tr class=\"heading\">"};
    body += kOpenings.at(static_cast<size_t>(line.kind)) + line_heading(line.cells[0].text);
    for (size_t at = 1; at < table.columns.size(); ++at)
      body += html_cell(at < line.cells.size() ? line.cells[at] : Cell{}, table.columns[at]);
    body += "</tr>\n";
  }
  return element("p", table.caption) +
         (table.findings.empty() ? "" : "<ul>" + elements("li", table.findings) + "</ul>\n") +
         scrolling("<table><thead>" + head + "</tr></thead>\n<tbody>" + body + "</tbody></table>") +
         (table.notes.empty() ? "" : "<ul class=\"notes\">" + elements("li", table.notes) + "</ul>\n");
}

std::string html_sheet(const Sheet& sheet) {
  std::string html = "<table class=\"sheet\"><thead><tr><th></th>";
  for (const auto& heading : sheet.headings) html += "<th scope=\"col\">" + escape_html(heading) + "</th>";
  html += "</tr></thead>\n<tbody>";
  for (const auto& [label, pictures] : sheet.lines) {
    html += "<tr>" + line_heading(label);
    for (size_t at = 0; at < pictures.size(); ++at) {
      const auto& [height, width, channels, pixels] = pictures[at];
      html += pixels.empty()
                  ? "<td></td>"
                  : fmt::format("<td><img{} alt=\"{}\" src=\"{}\"></td>",
                                width < kCoarseSide ? " class=\"coarse\"" : "",
                                escape_html(label + ", " + sheet.headings[at]),
                                data_url("image/png", encode_png(pixels.data(), height, width, channels)));
    }
    html += "</tr>\n";
  }
  return scrolling(html + "</tbody></table>");
}

std::string html_figure(const Figure& figure) {
  // Each panel is an image of its own, so that they wrap on a narrow screen.
  std::string panels;
  for (const Plot& plot : figure.panels) {
    panels += fmt::format("<img alt=\"{}\" src=\"{}\">\n",
                          escape_html(figure.title + (plot.title.empty() ? "" : ": " + plot.title)),
                          data_url("image/svg+xml", draw({plot}, PlotFormat::kSvg)));
  }
  return "<figure>" +
         (panels.empty() ? html_sheet(figure.sheet) : "<div class=\"panels\">" + panels + "</div>") +
         element("figcaption", figure.caption) + "</figure>\n";
}

std::string titled(const std::string& title, const std::string& html, bool folded) {
  return folded ? "<details>" + element("summary", title) + html + "</details>\n"
                : element("h3", title) + html;
}

}  // namespace

std::string to_html(const Document& document) {
  std::string links, body;
  for (int number = 0; const Section& section : document.sections) {
    std::string html = elements("p", section.remarks);
    for (const Table& table : section.tables) html += titled(table.title, html_table(table), section.folded);
    for (const Figure& figure : section.figures) {
      if (figure.showing == Figure::Showing::kFileOnly) continue;
      const bool folded = figure.showing == Figure::Showing::kFolded;
      const std::string shown =
          titled(figure.title == section.title ? "" : figure.title, html_figure(figure), folded);
      html += figure.panels.size() == 1 && !folded ? "<div class=\"lone\">" + shown + "</div>" : shown;
    }
    if (html.empty()) continue;
    links += fmt::format("<a href=\"#s{}\">{}</a>", ++number, escape_html(section.title));
    body += fmt::format("<section id=\"s{}\">{}{}</section>\n", number, element("h2", section.title), html);
  }
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, "
      "initial-scale=1\">\n{}<style>{}</style>\n</head>\n"
      "<body>\n<header>{}{}<nav>{}</nav></header>\n<main>\n{}</main>\n</body>\n</html>\n",
      element("title", document.title), kStyle, element("h1", document.title),
      elements("p", document.remarks), links, body);
}

}  // namespace ballast::report

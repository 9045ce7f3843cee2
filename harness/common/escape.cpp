#include "harness/common/escape.h"

#include <fmt/format.h>

#include <bit>
#include <map>
#include <vector>

namespace ballast {
namespace {

struct Character {
  char32_t code;
  std::string_view bytes;
};

constexpr Character kReplacement{U'\uFFFD', "\uFFFD"};

/// The character at the start of `text`. It has no bytes if no valid one starts there.
Character decode(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return {lead, text.substr(0, 1)};
  if (length == 1 || length > 4 || length > text.size()) return {kReplacement.code, {}};
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return {kReplacement.code, {}};
    code = code << 6 | (byte & 0x3F);
  }
  const char32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool barred = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
  if (code < least || code > 0x10FFFF || barred) return {kReplacement.code, {}};
  return {code, text.substr(0, length)};
}

std::vector<Character> characters(std::string_view text) {
  std::vector<Character> all;
  while (!text.empty()) {
    const Character next = decode(text);
    text.remove_prefix(std::max<size_t>(next.bytes.size(), 1));
    const bool control = next.code < 0x20 || (next.code >= 0x7F && next.code < 0xA0);
    all.push_back(control ? Character{' ', " "} : next.bytes.empty() ? kReplacement : next);
  }
  return all;
}

bool is_among(char letter, std::string_view letters) { return letters.find(letter) != letters.npos; }

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

/// The letters and punctuation that pdfLaTeX reads from UTF-8 under the T1 encoding.
bool latex_knows(char32_t code) {
  constexpr std::u32string_view kGaps = U"ĦħĸĿŀŉŦŧſ", kOthers = U"ȘșȚț–—‘’“”†‡•…€←↑→↓";
  return code < 0x180 ? kGaps.find(code) == kGaps.npos : kOthers.find(code) != kOthers.npos;
}

}  // namespace

std::string plain_line(std::string_view text) {
  std::string result;
  for (const Character& character : characters(text)) result += character.bytes;
  return result;
}

size_t characters_in(std::string_view text) { return characters(text).size(); }

std::string escape_markdown(std::string_view text) {
  const std::string line = plain_line(text);
  const size_t first_word = line.find_first_not_of(" 0123456789");
  std::string result;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    const bool last = at + 1 == line.size();
    // An underscore within a word is plain, and row names are full of them.
    const bool within_word =
        at > 0 && !last && is_alphanumeric(line[at - 1]) && is_alphanumeric(line[at + 1]);
    const bool starts_list = at == first_word && is_among(letter, "+-.)") && (last || line[at + 1] == ' ');
    if (letter == '<' || letter == '>' || letter == '&') {
      result += escape_html({&letter, 1});
      continue;
    }
    if (is_among(letter, "\\`*[]|~$#") || (letter == '_' && !within_word) || starts_list) result += '\\';
    result += letter;
  }
  return result;
}

std::string escape_html(std::string_view text) {
  static const std::map<char32_t, std::string_view> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
  std::string result;
  for (const auto& [code, bytes] : characters(text))
    result += entities.contains(code) ? entities.at(code) : bytes;
  return result;
}

std::string escape_latex(std::string_view text) {
  // Brackets and stars are braced, since they would be read as options after a line's end.
  static const std::map<char32_t, std::string_view> commands{{'&', "\\&"},
                                                             {'%', "\\%"},
                                                             {'$', "\\$"},
                                                             {'#', "\\#"},
                                                             {'_', "\\_"},
                                                             {'{', "\\{"},
                                                             {'}', "\\}"},
                                                             {'[', "{[}"},
                                                             {']', "{]}"},
                                                             {'*', "{*}"},
                                                             {'\\', "\\textbackslash{}"},
                                                             {'~', "\\textasciitilde{}"},
                                                             {'^', "\\textasciicircum{}"},
                                                             {'<', "\\textless{}"},
                                                             {'>', "\\textgreater{}"},
                                                             {'|', "\\textbar{}"},
                                                             {'"', "\\textquotedbl{}"},
                                                             {'`', "\\textasciigrave{}"},
                                                             {U'↑', "$\\uparrow$"},
                                                             {U'↓', "$\\downarrow$"},
                                                             {U'→', "$\\rightarrow$"},
                                                             {U'−', "$-$"},
                                                             {U'≤', "$\\le$"},
                                                             {U'≥', "$\\ge$"},
                                                             {U'∞', "$\\infty$"},
                                                             {U'α', "$\\alpha$"},
                                                             {U'β', "$\\beta$"},
                                                             {U'γ', "$\\gamma$"},
                                                             {U'ε', "$\\epsilon$"},
                                                             {U'η', "$\\eta$"},
                                                             {U'λ', "$\\lambda$"},
                                                             {U'μ', "$\\mu$"},
                                                             {U'σ', "$\\sigma$"},
                                                             {U'Δ', "$\\Delta$"}};
  std::string result;
  char32_t previous = 0;
  for (const auto& [code, bytes] : characters(text)) {
    // Doubled, these would join into a dash or a quotation mark.
    if (code == previous && (code == '-' || code == ',' || code == '\'')) result += "{}";
    previous = code;
    if (commands.contains(code)) {
      result += commands.at(code);
    } else {
      result += latex_knows(code) ? std::string(bytes) : fmt::format("{{[U+{:04X}]}}", uint32_t{code});
    }
  }
  return result;
}

std::string escape_csv(std::string_view text) {
  std::string cell = plain_line(text);
  const size_t first = cell.find_first_not_of(' ');
  if (first != cell.npos && is_among(cell[first], "=+-@")) cell.insert(0, "'");
  // Some spreadsheets split at semicolons.
  if (cell.find_first_of(",;\"") == cell.npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace ballast

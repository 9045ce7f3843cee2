// Keeps a user's text as text in each format.
#pragma once

#include <string>
#include <string_view>

namespace ballast {

/// One line of valid UTF-8: control characters become spaces, and stray bytes U+FFFD. All below start from
/// it.
std::string plain_line(std::string_view text);

/// The room that it takes in a terminal.
size_t characters_in(std::string_view text);

/// For a paragraph, a heading or a table cell of GitHub's Markdown.
std::string escape_markdown(std::string_view text);

/// For the content or a quoted attribute of HTML and XML.
std::string escape_html(std::string_view text);

/// For LaTeX's text mode. Accents stay UTF-8; a character that pdfLaTeX lacks is written as its code point.
std::string escape_latex(std::string_view text);

/// A whole CSV cell of text. What a spreadsheet would take for a formula gets a leading apostrophe, so
/// numbers do not go through here.
std::string escape_csv(std::string_view text);

}  // namespace ballast

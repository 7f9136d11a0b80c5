#include "labels.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>

#include "failure.h"

namespace isobit::cli {
namespace {

using Lines = std::vector<std::string_view>;
using Numbered = std::map<std::size_t, std::string_view>;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kImageNetClasses = 1000;

std::string_view trim(std::string_view text, std::string_view padding = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

/// Takes off the quotes that a spreadsheet puts around a cell.
std::string_view unquote(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

Lines split_lines(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(trim(text.substr(0, end)));
    text.remove_prefix(end);
    text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  }
  return lines;
}

/// Reads lines such as "7 cock", "7: cock" or "7,cock", if all are so and no number repeats.
std::optional<Numbered> parse_numbered(const Lines& lines) {
  constexpr std::string_view kSeparators = " \t:,;";
  Numbered numbered;
  for (const std::string_view line : lines) {
    if (trim(line, kSeparators).empty()) continue;
    const std::size_t split = line.find_first_of(kSeparators);
    if (split == std::string_view::npos) return std::nullopt;
    const std::string_view number = unquote(line.substr(0, split));
    std::size_t index = 0;
    const auto [after, error] = std::from_chars(number.begin(), number.end(), index);
    if (error != std::errc() || after != number.end()) return std::nullopt;
    if (!numbered.emplace(index, trim(line.substr(split), kSeparators)).second) return std::nullopt;
  }
  return numbered;
}

/// The lines in class order without their indices, or as they are if the numbers at their start
/// are part of the labels, as in "30 km/h".
Lines resolve_indices(const Lines& lines, std::size_t classes, Notes& notes) {
  const auto numbered = parse_numbered(lines);
  if (!numbered || numbered->empty()) return lines;
  const std::size_t first = numbered->begin()->first;
  const std::size_t last = numbered->rbegin()->first;
  if (first > 1 || last > classes) return lines;

  const bool from_one = first == 1 && last == classes;
  if (from_one) notes.emplace_back("the labels are numbered from 1, so label 1 names class 0");
  Lines ordered(last + 1);
  for (const auto& [index, label] : *numbered) ordered[index] = label;
  if (from_one) ordered.erase(ordered.begin());
  // Only a file with gaps is meant to leave classes without names; any other is too short.
  if (numbered->size() != last + 1 - first && ordered.size() < classes) ordered.resize(classes);
  return ordered;
}

bool names_background(std::string_view label) {
  std::string word(trim(label, "_"));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return word == "background" || word == "dummy" || word == "???";
}

/// ImageNet's models and label files each come with and without a background class at the front.
void match_background(Lines& lines, std::size_t classes, Notes& notes) {
  if (lines.size() == classes + 1 && names_background(lines.front())) {
    notes.push_back(fmt::format("{} labels for {} classes: skipped the first, '{}'", lines.size(),
                                classes, lines.front()));
    lines.erase(lines.begin());
  } else if (lines.size() == kImageNetClasses && classes == kImageNetClasses + 1 &&
             !names_background(lines.front())) {
    notes.emplace_back("1000 labels for 1001 classes: took class 0 for the background");
    lines.insert(lines.begin(), "background");
  }
}

}  // namespace

Labels parse_labels(std::string_view text, std::size_t classes, Notes& notes) {
  if (text.find('\0') != std::string_view::npos) {
    fail("the labels are UTF-16 or not text; save them as UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  Lines lines = split_lines(trim(text, " \t\r\n"));
  // A blank line is a class without a name only if the count needs it.
  if (lines.size() != classes) std::erase(lines, std::string_view());
  lines = resolve_indices(lines, classes, notes);
  match_background(lines, classes, notes);
  if (lines.size() != classes) {
    fail("{} labels do not fit the model's {} classes; the file needs one label a line",
         lines.size(), classes);
  }
  Labels labels(classes);
  std::ranges::transform(lines, labels.begin(), unquote);
  return labels;
}

}  // namespace isobit::cli

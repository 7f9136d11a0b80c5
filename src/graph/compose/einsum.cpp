#include "graph/compose/einsum.h"

#include <algorithm>
#include <cctype>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"

namespace isobit {
namespace {

/// A value with a label for each axis. The axes under an ellipsis are labelled 1, 2... from its
/// end, so that they broadcast.
struct Term {
  ValueId value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string::npos; }

template <class Predicate>
std::string filtered(std::string labels, const Predicate& keeps) {
  std::erase_if(labels, [&](char label) { return !keeps(label); });
  return labels;
}

std::string expand_ellipsis(std::string labels, Index axes) {
  std::string numbered;
  for (Index i = axes; i > 0; --i) numbered.push_back(static_cast<char>(i));
  const std::size_t dots = labels.find("...");
  if (dots != std::string::npos) labels.erase(dots, 3);
  require(std::ranges::all_of(labels, [](unsigned char c) { return std::isalpha(c) != 0; }),
          "'{}' is not a list of letters", labels);
  return dots != std::string::npos ? labels.insert(dots, numbered) : labels;
}

Shape sizes(Builder& b, const Term& term, std::string_view labels) {
  Shape shape;
  for (const char label : labels) shape.push_back(b.shape(term.value)[term.labels.find(label)]);
  return shape;
}

/// Keeps the given axes, in that order. It takes the diagonal of repeated ones, and sums the rest.
Term arrange(Builder& b, const Term& term, const std::string& wanted) {
  std::string order = wanted;
  for (const char label : term.labels) {
    if (!has(order, label)) order.push_back(label);
  }
  const Shape& shape = b.shape(term.value);
  const Indices strides = strides_of(shape);
  StridedCopy copy{sizes(b, term, order), Indices(order.size())};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::size_t place = order.find(term.labels[axis]);
    require(copy.shape[place] == shape[axis], "{} has no such diagonal", b.type(term.value));
    copy.strides[place] += strides[axis];
  }
  ValueId value = order == term.labels ? term.value : b.add(std::move(copy), {term.value});
  Indices summed;
  for (Index axis = std::ssize(wanted); axis < std::ssize(order); ++axis) summed.push_back(axis);
  if (!summed.empty())
    value = squeeze(b, b.add(Reduce{Reduce::Kind::Sum, summed}, {value}), summed);
  return {value, wanted};
}

/// Multiplies two terms, and sums the axes that are not `needed` later.
Term contract(Builder& b, const Term& x, const Term& y, const std::string& needed) {
  const auto labels_of = [&](const Term& term, const Term& other, bool is_shared, bool is_needed) {
    std::string found;
    for (const char label : term.labels) {
      if (has(other.labels, label) == is_shared && has(needed, label) == is_needed &&
          !has(found, label)) {
        found.push_back(label);
      }
    }
    return found;
  };
  const std::string batch = labels_of(x, y, true, true);
  const std::string inner = labels_of(x, y, true, false);
  const std::string rows = labels_of(x, y, false, true);
  const std::string columns = labels_of(y, x, false, true);
  const auto joined = [](Shape shape, const Shape& second, const Shape& third) {
    shape.insert(shape.end(), second.begin(), second.end());
    shape.insert(shape.end(), third.begin(), third.end());
    return shape;
  };
  const Shape depth = broadcast(sizes(b, x, inner), sizes(b, y, inner));
  const auto matrix = [&](const Term& term, const std::string& order, const Shape& height,
                          const Shape& width) {
    const Shape leading = sizes(b, term, batch);
    const ValueId full =
        broadcast_to(b, arrange(b, term, order).value, joined(leading, height, width));
    return reshape(b, full, joined(leading, {product(height)}, {product(width)}));
  };
  const ValueId left = matrix(x, batch + rows + inner, sizes(b, x, rows), depth);
  const ValueId right = matrix(y, batch + inner + columns, depth, sizes(b, y, columns));
  const ValueId result = matmul(b, left, right, b.element(left));
  const Shape leading(b.shape(result).begin(), b.shape(result).end() - 2);
  return {reshape(b, result, joined(leading, sizes(b, x, rows), sizes(b, y, columns))),
          batch + rows + columns};
}

}  // namespace

ValueId einsum(Builder& b, std::string_view equation, const ValueIds& operands) {
  const std::string compact = filtered(std::string(equation), [](char c) { return c != ' '; });
  const std::size_t arrow = compact.find("->");
  std::string rest = compact.substr(0, arrow) + ',';
  require(std::ranges::count(rest, ',') == std::ssize(operands),
          "the equation '{}' does not have {} operands", equation, operands.size());
  std::vector<Term> terms;
  std::string all;
  Index ellipsis_axes = 0;
  for (const ValueId operand : operands) {
    const std::string written = rest.substr(0, rest.find(','));
    rest.erase(0, written.size() + 1);
    const Index unnamed = b.rank(operand) - std::ssize(expand_ellipsis(written, 0));
    terms.push_back({operand, expand_ellipsis(written, unnamed)});
    require(std::ssize(terms.back().labels) == b.rank(operand), "'{}' does not match {}", written,
            b.type(operand));
    ellipsis_axes = std::max(ellipsis_axes, unnamed);
    all += terms.back().labels;
  }

  std::string once =
      filtered(all, [&](char c) { return c > kMaxRank && std::ranges::count(all, c) == 1; });
  std::ranges::sort(once);
  const std::string wanted = expand_ellipsis(
      arrow != std::string::npos ? compact.substr(arrow + 2) : "..." + once, ellipsis_axes);
  require(std::ranges::all_of(
              wanted, [&](char c) { return has(all, c) && std::ranges::count(wanted, c) == 1; }),
          "the result of '{}' has an unknown or repeated label", equation);

  Term result = terms[0];
  all.erase(0, result.labels.size());
  for (const Term& term : std::span(terms).subspan(1)) {
    all.erase(0, term.labels.size());
    result = contract(b, result, term, wanted + all);
  }
  return arrange(b, result, wanted).value;
}

}  // namespace isobit

#pragma once

#include <memory>
#include <vector>

#include "graph/bytes.h"
#include "graph/fingerprint.h"
#include "graph/op.h"

namespace isobit {

/// The bytes of a tensor that is known before any run: stored ones, or the result of an op on
/// other constants. A large result is computed each time that it is read and kept only by the
/// reader, so transposed or rescaled weights never all sit in memory beside their packed form.
class Constant {
 public:
  struct Operand {
    Type type;
    std::shared_ptr<const Constant> constant;
  };

  struct Recipe {
    Op op;
    std::vector<Operand> operands;
    Type type;
  };

  explicit Constant(SharedBytes bytes) : stored_(std::move(bytes)) {}
  Constant(Op op, std::vector<Operand> operands, Type type);

  /// Of any alignment, and possibly part of the model's file.
  SharedBytes bytes() const;

  /// Aligned, and independent of the file, which its owner may rewrite while the model is in use.
  /// For whatever is read during a run. Equal constants share these bytes.
  SharedBytes resident_bytes() const;

  /// Equal only for constants with equal bytes. It takes no pass over a large one, and holds within
  /// this process.
  Fingerprint fingerprint() const;

  /// If these are quantised values that have been dequantised and then only moved about, the last
  /// of those steps. Its first operand is either such a constant too, or the quantised one.
  const Recipe* dequantization() const { return is_dequantized_ ? recipe_.get() : nullptr; }

 private:
  SharedBytes stored_;
  std::unique_ptr<const Recipe> recipe_;
  /// How many ops `bytes()` evaluates.
  int cost_ = 0;
  bool is_dequantized_ = false;
};

}  // namespace isobit

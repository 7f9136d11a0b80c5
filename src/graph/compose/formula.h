#pragma once

#include <concepts>

#include "graph/compose/arithmetic.h"

namespace isobit {

/// A plain value with operators, for compositions that are mostly arithmetic. Each operator adds a
/// node. A number goes on the right, and takes the value's type.
class Formula {
 public:
  Formula(Builder& builder, ValueId value) : builder_(&builder), value_(value) {}

  operator ValueId() const { return value_; }  // NOLINT(google-explicit-constructor)

  /// Either kind of operand. An `int` is none, since it could as well be a `ValueId`.
  class Operand {
   public:
    // NOLINTBEGIN(google-explicit-constructor)
    Operand(const Formula& formula) : value_(formula.value_) {}
    Operand(std::floating_point auto number) : number_(number) {}
    // NOLINTEND(google-explicit-constructor)

    ValueId like(const Formula& other) const {
      Builder& b = *other.builder_;
      return value_ ? *value_ : b.scalar(number_, b.element(other));
    }

   private:
    std::optional<ValueId> value_;
    double number_ = 0;
  };

  Formula apply(const Unary& op) const { return wrap(builder_->add(op, {value_})); }
  Formula apply(Unary::Kind kind) const { return apply(Unary{kind}); }
  Formula apply(Binary::Kind kind, const Operand& right) const {
    return wrap(binary(*builder_, kind, value_, right.like(*this)));
  }

  // These match any operand exactly, so that none means arithmetic on the `ValueId`.
  Formula operator+(const auto& right) const { return apply(Binary::Kind::Add, right); }
  Formula operator-(const auto& right) const { return apply(Binary::Kind::Sub, right); }
  Formula operator*(const auto& right) const { return apply(Binary::Kind::Mul, right); }
  Formula operator/(const auto& right) const { return apply(Binary::Kind::Div, right); }
  Formula operator&(const auto& right) const { return apply(Binary::Kind::And, right); }
  Formula operator|(const auto& right) const { return apply(Binary::Kind::Or, right); }
  Formula operator<(const auto& right) const { return apply(Binary::Kind::Less, right); }
  Formula operator<=(const auto& right) const { return apply(Binary::Kind::LessEqual, right); }
  Formula operator>(const auto& right) const { return wrap(Operand(right).like(*this)) < *this; }
  Formula operator>=(const auto& right) const { return wrap(Operand(right).like(*this)) <= *this; }
  Formula equals(const Operand& right) const { return apply(Binary::Kind::Equal, right); }
  Formula differs(const Operand& right) const { return apply(Binary::Kind::NotEqual, right); }

  Formula as(DType dtype) const { return wrap(cast(*builder_, value_, dtype)); }
  Formula clamped(const Bounds& bounds) const { return wrap(clamp(*builder_, value_, bounds)); }

  /// This value where the condition holds, and `otherwise` elsewhere.
  Formula where(const Formula& condition, const Operand& otherwise) const {
    return wrap(builder_->add(Select{}, {condition, value_, otherwise.like(*this)}));
  }

  Formula number(double value) const { return wrap(Operand(value).like(*this)); }

 private:
  Formula wrap(ValueId value) const { return {*builder_, value}; }

  Builder* builder_;
  ValueId value_;
};

}  // namespace isobit

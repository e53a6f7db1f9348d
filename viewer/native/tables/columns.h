// How a struct declares the columns of its table. One line gives a column's unit and name, and the
// comment above it says what it means:
//
//   struct SpanRow {
//     TABLE(SpanRow, "kernel_spans");
//     // When the span began.
//     COLUMN(Time, start);
//   };
//
// `COLUMN` declares an ordinary member, and adds it to the list that the Parquet writer goes by. A
// member that is declared without it is not stored. Each takes eight bytes, whatever its unit, so
// that the sort and the writer can treat any row as an array of words.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "decode/decoder.h"
#include "storage/row_writer.h"
#include "trace_fields.h"

namespace xfertrace::tables {

// An integer that holds kNull for what is unknown.
using OrNull = int64_t;

// Holds any value of one of the trace's enums, also one that a later format adds.
template <class Enum>
struct OpenEnum {
  int64_t value;

  bool operator==(Enum other) const { return value == static_cast<int64_t>(other); }
  [[nodiscard]] bool is_any(auto... others) const { return ((*this == others) || ...); }
};

using CallKind = pb::Call::Kind;
using WorkKind = pb::DeviceWork::Kind;
using Direction = pb::Copy::Direction;
using HostMemory = pb::Copy::HostMemory;
using Cause = pb::Copy::Cause;
using Role = pb::Copy::Role;
using StagingKind = pb::Staging::Kind;

// The text that SQL sees for each value of an enum.
using Names = std::vector<std::string_view>;
inline Names names_of(CallKind /*any*/) { return enum_names("Call", "kind"); }
inline Names names_of(WorkKind /*any*/) { return enum_names("DeviceWork", "kind"); }
inline Names names_of(Direction /*any*/) { return enum_names("Copy", "direction"); }
inline Names names_of(Cause /*any*/) { return enum_names("Copy", "cause"); }
inline Names names_of(Role /*any*/) { return enum_names("Copy", "role"); }
inline Names names_of(HostMemory /*any*/) { return {"", "pageable", "pinned", "managed", "mixed"}; }
inline Names names_of(StagingKind /*any*/) { return {"unknown", "bounced", "packed", "converted"}; }

namespace units {

template <class Member, ParquetColumn::Type kType>
struct Unit {
  using Value = Member;
  static ParquetColumn column() { return {.type = kType}; }
};

using Integer = Unit<int64_t, ParquetColumn::Type::kInteger>;
// A moment, in nanoseconds on the recorder's clock.
using Time = Integer;
using Nanoseconds = Integer;
using Bytes = Integer;
using Count = Integer;
using Address = Integer;
// Of a call, a stack, a stream or the like, within one process. 0 means none.
using Id = Integer;
// The id of a row of `raw.strings`.
using StringId = Integer;
using Flag = Unit<int64_t, ParquetColumn::Type::kBoolean>;
using Real = Unit<double, ParquetColumn::Type::kReal>;
// From 0 to 1.
using Share = Real;

template <class Enum>
struct Named {
  using Value = std::conditional_t<sizeof(Enum) == sizeof(int64_t), Enum, OpenEnum<Enum>>;
  static ParquetColumn column() {
    return {.type = ParquetColumn::Type::kEnum, .names = names_of(Enum{})};
  }
};

// A null is kNull in an integer, and -0.0, which has the same bits, in a real.
template <class Known>
struct Nullable {
  using Value = std::conditional_t<std::is_same_v<typename Known::Value, double>, double, OrNull>;
  static ParquetColumn column() {
    ParquetColumn column = Known::column();
    column.is_nullable = true;
    return column;
  }
};

}  // namespace units

using namespace units;

// The columns of a struct. Its declarations fill this in when the library is loaded.
template <class Row>
class Columns {
 public:
  // A function, because a member's offset is not known until its struct is complete.
  using Declaration = std::vector<RowField> (*)();

  static bool declare(Declaration declaration) noexcept {
    declarations().push_back(declaration);
    return true;
  }

  static std::vector<RowField> at(size_t offset, const Names& left_out = {}) {
    std::vector<RowField> fields;
    for (const Declaration declaration : declarations()) {
      for (const RowField& field : declaration()) {
        if (std::ranges::count(left_out, field.column.name) > 0) continue;
        fields.push_back({field.column, offset + field.offset});
      }
    }
    return fields;
  }

 private:
  static std::vector<Declaration>& declarations() {
    static std::vector<Declaration> all;
    return all;
  }
};

inline std::vector<RowField> one_field(ParquetColumn column, const char* name, size_t offset) {
  column.name = name;
  return {{std::move(column), offset}};
}

}  // namespace xfertrace::tables

// NOLINTBEGIN(bugprone-macro-parentheses)
// Each struct with columns begins with one of these two. A part is stored only inside other
// structs.
#define PART(Struct) using Self = Struct
#define TABLE(Struct, name)                   \
  static constexpr const char* kTable = name; \
  PART(Struct)

#define DECLARE_COLUMNS(Type, member, ...)                                                 \
  static std::vector<RowField> member##_fields() { return __VA_ARGS__; }                   \
  static inline const bool member##_is_declared = Columns<Self>::declare(member##_fields); \
  Type member

#define COLUMN_AS(name, Unit, member) \
  DECLARE_COLUMNS(Unit::Value, member, one_field(Unit::column(), name, offsetof(Self, member)))
#define COLUMN(Unit, member) COLUMN_AS(#member, Unit, member)

// A member that is a part. Its columns become the struct's, except for any that are named after it.
#define COLUMNS_OF(Part, member, ...) \
  DECLARE_COLUMNS(Part, member, Columns<Part>::at(offsetof(Self, member), {__VA_ARGS__}))
// NOLINTEND(bugprone-macro-parentheses)

// Reads call frame information, as in section 6.4 of DWARF 5 and the LSB's chapter on .eh_frame.
// No unwinding library will do: libgcc's is uncached and 20 times slower, and libunwind's keeps a
// pipe open, takes over _Unwind_*, and gives no registers from its fast path.
#include "origin/frame_rule.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "linker/fork_guard.h"

namespace xfertrace {

struct EncodingBases {
  void* text;
  void* data;
  void* function;
};

// From the static libgcc: finds the frame description entry (FDE) that covers an address.
extern "C" const char* find_fde(uintptr_t pc, EncodingBases* bases) asm("_Unwind_Find_FDE");

namespace {

class Cursor {
 public:
  Cursor(const char* start, size_t size) : at_(start), end_(start + size) {}

  [[nodiscard]] bool done() const { return at_ >= end_; }
  [[nodiscard]] const char* position() const { return at_; }

  template <class Number>
  Number fixed() {
    Number number{};
    if (at_ + sizeof number <= end_) std::memcpy(&number, at_, sizeof number);
    at_ += sizeof number;
    return number;
  }

  uint64_t unsigned_leb() { return leb().first; }

  int64_t signed_leb() {
    const auto [value, bits] = leb();
    const unsigned spare = bits < 64 ? 64 - bits : 0;
    return static_cast<int64_t>(value << spare) >> spare;
  }

  std::string_view string() {
    const std::string_view text(at_);
    at_ += text.size() + 1;
    return text;
  }

  Cursor block() {
    const size_t size = unsigned_leb();
    return {std::exchange(at_, at_ + size), size};
  }

  void skip_pointer(uint8_t encoding) {
    switch (encoding & 7U) {
      case 1: leb(); break;
      case 2: at_ += 2; break;
      case 3: at_ += 4; break;
      default: at_ += 8; break;
    }
  }

 private:
  std::pair<uint64_t, unsigned> leb() {
    uint64_t value = 0;
    unsigned bits = 0;
    for (uint8_t byte = 0x80; (byte & 0x80U) != 0; bits += 7) {
      byte = fixed<uint8_t>();
      if (bits < 64) value |= uint64_t{byte & 0x7FU} << bits;
    }
    return {value, bits};
  }

  const char* at_;
  const char* end_;
};

Cursor entry_at(const char* start) { return {start + 4, Cursor(start, 4).fixed<uint32_t>()}; }

enum Opcode : uint8_t {
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRememberState = 0x0A,
  kRestoreState = 0x0B,
  kDefineCfa = 0x0C,
  kDefineCfaRegister = 0x0D,
  kDefineCfaOffset = 0x0E,
  kDefineCfaExpression = 0x0F,
  kExpression = 0x10,
  kOffsetExtendedSigned = 0x11,
  kDefineCfaSigned = 0x12,
  kDefineCfaOffsetSigned = 0x13,
  kArgumentsSize = 0x2E,
  // These three keep an operand in their low six bits.
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xC0,
};

constexpr uint8_t kOpDereference = 0x06;
constexpr uint8_t kOpRegisterPlusOffset = 0x70;

std::optional<size_t> slot_of(uint64_t dwarf_register) {
  if (dwarf_register == processor::kReturnAddress) return FrameRule::kReturnAddress;
  const auto* found = std::ranges::find(processor::kCalleeSaved, dwarf_register);
  if (found == processor::kCalleeSaved.end()) return std::nullopt;
  return found - processor::kCalleeSaved.begin();
}

// Runs DWARF call frame instructions up to one address. An instruction that it does not support
// makes the resulting rule unknown.
class Interpreter {
 public:
  Interpreter(uint64_t code_factor, int64_t data_factor, uint64_t distance)
      : code_factor_(code_factor), data_factor_(data_factor), distance_(distance) {
    rule_.kind = FrameRule::Kind::kOrdinary;
  }

  FrameRule run(Cursor common, Cursor own) {
    run(common);
    initial_ = rule_;
    run(own);
    return is_understood_ ? rule_ : FrameRule{};
  }

 private:
  void run(Cursor& code) {
    while (is_understood_ && !code.done() && advanced_ <= distance_) {
      const auto byte = code.fixed<uint8_t>();
      const unsigned operand = byte & 0x3FU;
      switch (byte & 0xC0U) {
        case kAdvance: advance(operand); break;
        case kOffset: save(operand, factored(code.unsigned_leb())); break;
        case kRestore: restore(operand); break;
        default: step(byte, code); break;
      }
    }
  }

  void step(uint8_t opcode, Cursor& code) {
    switch (opcode) {
      case kNop: break;
      case kAdvance1: return advance(code.fixed<uint8_t>());
      case kAdvance2: return advance(code.fixed<uint16_t>());
      case kAdvance4: return advance(code.fixed<uint32_t>());
      case kRememberState:
        is_understood_ = depth_ < remembered_.size();
        if (is_understood_) remembered_[depth_++] = rule_;
        break;
      case kRestoreState:
        is_understood_ = depth_ > 0;
        if (is_understood_) rule_ = remembered_[--depth_];
        break;
      case kDefineCfaOffset: return set_cfa_offset(static_cast<int64_t>(code.unsigned_leb()));
      case kDefineCfaOffsetSigned: return set_cfa_offset(code.signed_leb() * data_factor_);
      case kDefineCfaExpression: return define_stored_cfa(code.block());
      case kArgumentsSize: code.unsigned_leb(); break;
      default: return step_on_register(opcode, code.unsigned_leb(), code);
    }
  }

  void step_on_register(uint8_t opcode, uint64_t number, Cursor& code) {
    switch (opcode) {
      case kOffsetExtended: return save(number, factored(code.unsigned_leb()));
      case kOffsetExtendedSigned: return save(number, code.signed_leb() * data_factor_);
      case kRestoreExtended: return restore(number);
      case kSameValue: return save(number, 0);
      case kUndefined:
        if (number == processor::kReturnAddress) rule_.kind = FrameRule::Kind::kOutermost;
        break;
      case kDefineCfa:
        set_cfa_register(number);
        return set_cfa_offset(static_cast<int64_t>(code.unsigned_leb()));
      case kDefineCfaSigned:
        set_cfa_register(number);
        return set_cfa_offset(code.signed_leb() * data_factor_);
      case kDefineCfaRegister: return set_cfa_register(number);
      case kExpression: return save_by_expression(number, code.block());
      default: is_understood_ = false;
    }
  }

  [[nodiscard]] int64_t factored(uint64_t offset) const {
    return static_cast<int64_t>(offset) * data_factor_;
  }

  void advance(uint64_t units) { advanced_ += units * code_factor_; }

  void set_cfa_register(uint64_t number) {
    rule_.cfa_register = static_cast<uint8_t>(number);
    rule_.cfa_is_stored = false;
  }

  void set_cfa_offset(int64_t offset) {
    rule_.cfa_offset = static_cast<int32_t>(offset);
    if (rule_.cfa_offset != offset) is_understood_ = false;
  }

  void define_stored_cfa(Cursor expression) {
    set_cfa_register(expression.fixed<uint8_t>() - kOpRegisterPlusOffset);
    set_cfa_offset(expression.signed_leb());
    rule_.cfa_is_stored = true;
    if (expression.fixed<uint8_t>() != kOpDereference || !expression.done()) is_understood_ = false;
  }

  void save(uint64_t number, int64_t offset, bool from_frame_pointer = false) {
    const std::optional<size_t> slot = slot_of(number);
    if (!slot) return;
    rule_.saved_at[*slot] = static_cast<int16_t>(offset);
    if (rule_.saved_at[*slot] != offset) is_understood_ = false;
    const unsigned bit = 1U << *slot;
    rule_.from_frame_pointer =
        static_cast<uint8_t>((rule_.from_frame_pointer & ~bit) | (from_frame_pointer ? bit : 0));
  }

  void save_by_expression(uint64_t number, Cursor expression) {
    const auto operation = expression.fixed<uint8_t>();
    save(number, expression.signed_leb(), true);
    if (operation != kOpRegisterPlusOffset + processor::kFramePointer || !expression.done()) {
      is_understood_ = false;
    }
  }

  void restore(uint64_t number) {
    if (const std::optional<size_t> slot = slot_of(number)) save(number, initial_.saved_at[*slot]);
  }

  uint64_t code_factor_;
  int64_t data_factor_;
  uint64_t distance_;  // of the wanted address from the function's start
  uint64_t advanced_ = 0;
  bool is_understood_ = true;
  FrameRule rule_;
  FrameRule initial_;
  std::array<FrameRule, 8> remembered_;
  size_t depth_ = 0;
};

uint8_t pointer_encoding(std::string_view augmentation, Cursor data) {
  for (const char letter : augmentation) {
    if (letter == 'R') return data.fixed<uint8_t>();
    if (letter == 'L') data.fixed<uint8_t>();
    if (letter == 'P') data.skip_pointer(data.fixed<uint8_t>());
  }
  return 0;
}

}  // namespace

FrameRule find_frame_rule(uintptr_t pc) {
  const ForkGuard guard;  // before glibc 2.35, libgcc walks the list of modules
  EncodingBases bases{};
  const char* fde = find_fde(pc, &bases);
  if (fde == nullptr) return {};
  Cursor own = entry_at(fde);
  const char* link = own.position();
  Cursor common = entry_at(link - own.fixed<uint32_t>());

  common.fixed<uint32_t>();  // the id that marks a common entry
  common.fixed<uint8_t>();   // its version
  const std::string_view augmentation = common.string();
  const bool is_signal_frame = augmentation.find('S') != std::string_view::npos;
  if (!augmentation.starts_with('z') || is_signal_frame) return {};
  const uint64_t code_factor = common.unsigned_leb();
  const int64_t data_factor = common.signed_leb();
  if (common.unsigned_leb() != processor::kReturnAddress) return {};
  const uint8_t encoding = pointer_encoding(augmentation, common.block());

  own.skip_pointer(encoding);  // the function's start
  own.skip_pointer(encoding);  // and length
  own.block();
  const uint64_t distance = pc - reinterpret_cast<uintptr_t>(bases.function);
  return Interpreter(code_factor, data_factor, distance).run(common, own);
}

}  // namespace xfertrace

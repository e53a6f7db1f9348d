#include "directives/llvm_list.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string>

#include "base/locals.h"
#include "base/safe_read.h"
#include "record/names.h"

namespace xfertrace::directives {
namespace {

// As in `tgt_map_type` of LLVM's omptarget.h.
enum MapType : uint64_t {
  kPointerAndObject = 0x10,
  kPrivate = 0x80,
  kLiteral = 0x100,
  kNotContiguous = 0x1000'0000'0000,
  kMemberOf = 0xFFFF'0000'0000'0000,
};

// No directive comes near these two, so anything longer was misread.
constexpr size_t kMostEntries = 1U << 14U;
constexpr size_t kLongestText = 4096;

// libomptarget packs the firstprivate variables of up to this size into one upload.
constexpr size_t kLargestPacked = 1024;
constexpr size_t kMostPadding = 16;
// Its other uploads are pointers, Fortran's descriptors and a launch's environment.
constexpr size_t kLargestOwnUpload = 512;

struct Entries {
  std::vector<uintptr_t> bases, addresses, sizes, types, names, mappers;

  // Returns false if an array that every list has cannot be read.
  bool read(const LlvmArrays& arrays) {
    const auto fill = [&arrays](std::vector<uintptr_t>& into, uintptr_t from) {
      into.assign(arrays.count, 0);
      return from != 0 && safe_read(from, into).size() == into.size();
    };
    if (arrays.count == 0 || arrays.count > kMostEntries) return false;
    fill(names, arrays.names);
    fill(mappers, arrays.mappers);
    return fill(bases, arrays.bases) && fill(addresses, arrays.addresses) &&
           fill(sizes, arrays.sizes) && fill(types, arrays.types);
  }
};

// Every version of `KernelArgsTy` begins with its number, the count and the arrays.
LlvmArrays arrays_in(uintptr_t kernel_arguments) {
  std::array<uintptr_t, 7> words{};
  if (safe_read(kernel_arguments, words).size() != words.size()) return {};
  const auto [version_and_count, bases, addresses, sizes, types, names, mappers] = words;
  return {version_and_count >> 32U, bases, addresses, sizes, types, names, mappers};
}

// A member's base is that of its struct, which says nothing about the member's own array.
uintptr_t start_of_array(const Entries& entries, size_t entry) {
  uintptr_t start = entries.addresses[entry];
  if ((entries.types[entry] & kPointerAndObject) != 0) {
    safe_read(entries.bases[entry], {&start, 1});
  } else if ((entries.types[entry] & kMemberOf) == 0) {
    start = entries.bases[entry];
  }
  return start;
}

Item item_of(const Entries& entries, size_t entry) {
  Item item{.address = entries.addresses[entry],
            .bytes = entries.sizes[entry],
            .name = entries.names[entry]};
  if ((entries.types[entry] & kNotContiguous) != 0) {
    // The entry describes the strides in place of the memory. As the smallest part that holds a
    // copy is chosen, this gives each piece to the array that starts closest below it.
    item.address = entries.bases[entry];
    item.bytes = UINTPTR_MAX - item.address;
  } else {
    item.bias = item.address - start_of_array(entries, entry);
  }
  item.traits = entries.types[entry] & (kUploads | kDownloads);
  // However small a struct is, its mapper may copy whole arrays.
  if (entries.mappers[entry] == 0) item.traits |= trait_of_size(item.bytes);
  return item;
}

// The text is read in aligned pieces, as those never reach into the next page.
std::string text_at(uintptr_t address) {
  std::array<uintptr_t, 32> piece{};
  const auto* characters = reinterpret_cast<const char*>(piece.data());
  std::string text;
  for (size_t skipped = address % sizeof piece; text.size() < kLongestText; skipped = 0) {
    if (safe_read(address + text.size() - skipped, piece).size() != piece.size()) break;
    const size_t length = strnlen(characters + skipped, sizeof piece - skipped);
    text.append(characters + skipped, length);
    if (skipped + length < sizeof piece) return text;
  }
  return {};
}

// A location has the form ";file;function;line;column;;".
std::string_view field_in(std::string_view text, size_t number) {
  for (size_t field = 0; field <= number; ++field) {
    const size_t separator = text.find(';');
    if (separator == std::string_view::npos || (field == 0 && separator != 0)) return {};
    text.remove_prefix(separator + 1);
  }
  return text.substr(0, text.find(';'));
}

// Without debug information, the compiler writes "unknown" for the file and for the rest.
uint32_t interned_field(std::string_view text, size_t number) {
  const std::string_view field = field_in(text, number);
  return field.empty() || text.starts_with(";unknown;unknown;") ? 0 : intern(field).id;
}

}  // namespace

void LlvmList::read(Contents& contents) {
  contents.items.clear();
  contents.parts.clear();
  Entries& entries = ThreadLocal<Entries>::get();
  const LlvmArrays arrays = kernel_arguments_ != 0 ? arrays_in(kernel_arguments_) : arrays_;
  if (!entries.read(arrays)) return;
  for (size_t entry = 0; entry < arrays.count; ++entry) {
    const uint64_t type = entries.types[entry];
    const bool has_mapper = entries.mappers[entry] != 0;
    if ((type & kLiteral) != 0 || ((type & (kUploads | kDownloads)) == 0 && !has_mapper)) continue;
    const Item item = item_of(entries, entry);
    if ((type & kPrivate) != 0 && item.bytes <= kLargestPacked) {
      packed_bytes_ += item.bytes + kMostPadding;
    }
    if (has_mapper) {
      ++items_with_mappers_;
      last_with_mapper_ = contents.items.size();
    }
    contents.parts.push_back({item.address, item.bytes, contents.items.size(), Role::CONTENT});
    contents.items.push_back(item);
  }
}

void LlvmList::describe(const Contents& contents, event::Directive& record) const {
  record.is_openmp = true;
  for (const Item& item : contents.items) {
    const std::string name = text_at(item.name);
    record.item_names.push_back(name.empty() ? 0 : intern(name).id);
  }
  // In an `ident_t`, four 32-bit numbers come before the text.
  std::array<uintptr_t, 3> words{};
  safe_read(location_, words);
  const std::string place = text_at(words.back());
  record.file = interned_field(place, 0);
  record.function = interned_field(place, 1);
  const std::string_view line = field_in(place, 2);
  std::from_chars(line.begin(), line.end(), record.line);
}

bool LlvmList::may_be_runtimes_own(const event::Copy& copy) const {
  return copy.direction == Direction::HtoD &&
         copy.bytes <= std::max(packed_bytes_, kLargestOwnUpload);
}

bool LlvmList::is_runtimes_own(const event::Copy& copy) const {
  return may_be_runtimes_own(copy) && (items_with_mappers_ == 0 || copy.bytes == sizeof(void*));
}

std::optional<uint64_t> LlvmList::item_with_mapper_for(const event::Copy& copy) const {
  if (items_with_mappers_ != 1 || may_be_runtimes_own(copy)) return std::nullopt;
  return last_with_mapper_;
}

}  // namespace xfertrace::directives

// Copies of the program's texts that last for good. Unlike intern(), they make no trace file.
#pragma once

#include <cstddef>
#include <string_view>

namespace xfertrace {

// About what a text takes as a key of a std::set or a std::map.
inline size_t memory_for(std::string_view text) { return text.size() + 96; }

// Equal texts give the same pointer.
const char* pooled_text(std::string_view text);

// The same for a name, of which a program can make any number. Null for a new one once they fill
// their share of memory, which the trace then says.
const char* pooled_name(std::string_view text);

}  // namespace xfertrace

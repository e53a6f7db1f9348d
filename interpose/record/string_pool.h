// Keeps copies of the program's strings for the life of the process. Unlike intern(), these
// functions write no record, so they do not cause a trace file to be created.
#pragma once

#include <cstddef>
#include <string_view>

namespace xfertrace {

// Estimates the memory that a string takes as a key of a std::set or a std::map.
inline size_t memory_for(std::string_view text) { return text.size() + 96; }

// Returns the pool's copy of `text`. Equal texts give the same pointer.
const char* pooled_text(std::string_view text);

// Like pooled_text(), for names of which a program can make any number. Once they fill
// kMostBytesOfNames, a new name gives null, and the trace records that the limit was reached.
const char* pooled_name(std::string_view text);

}  // namespace xfertrace

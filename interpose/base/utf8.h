#pragma once

#include <cstdint>
#include <string>

namespace xfertrace {

inline void append_utf8(std::string& text, uint32_t point) {
  const auto add = [&text](uint32_t byte) { text += static_cast<char>(byte); };
  // Python represents each byte of a file name that is not valid UTF-8 as one of these surrogates,
  // so they are turned back into that byte.
  if (point < 0x80 || (point >= 0xDC80 && point <= 0xDCFF)) return add(point & 0xFFU);
  const unsigned more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  add(0xFF80U >> more | point >> (6 * more));
  for (unsigned i = more; i-- > 0;) add(0x80U | (point >> (6 * i) & 0x3FU));
}

}  // namespace xfertrace

// Reads the scalars out of event records. events.py is the definition, and says what is wrong with a record.
#pragma once

#include <string_view>

#include "kernels/_runtime/binding.h"

namespace kernels {

struct Progress {
  int64_t sound_bytes;   // of the leading records that were read
  int64_t wanted_bytes;  // of the next record, as far as is known; 0 if it is damaged
};

// Appends tuples of `scalar_type` to `scalars`. `scalar_tags` are those that belong to the scalars plugin.
Progress read_records(std::string_view records, nb::handle scalar_type, nb::list scalars, nb::set scalar_tags);

}  // namespace kernels

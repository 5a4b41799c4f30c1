#include "kernels/data/binding.h"

#include "kernels/data/run/iterators.h"
#include "kernels/data/run/shuffle.h"

namespace kernels {
namespace {

void bind_shuffle(nb::module_ module) {
  module.def("choose_slots", [](nb::handle out, int64_t count, uint64_t key, uint64_t drawn, uint64_t size) {
    choose_slots(ArrayBytes(out, 8 * count, ArrayBytes::kWrite).data<int64_t>(), count, key, drawn, size);
  });
  module.def("choose_order", [](nb::handle out, int64_t count, uint64_t key, uint64_t drawn) {
    choose_order(ArrayBytes(out, 8 * count, ArrayBytes::kWrite).data<int64_t>(), count, key, drawn);
  });
  // Swaps the rows of each column with those of its buffer. `swapped` counts how many are, so a call can be repeated.
  module.def("swap_rows", [](nb::tuple buffers, int64_t held, nb::tuple columns, nb::tuple row_bytes, nb::handle slots,
                             nb::list swapped, int64_t wanted) {
    const int64_t count = nb::len(slots), before = nb::cast<int64_t>(swapped[0]);
    const ArrayBytes chosen(slots, 8 * count);
    if (wanted < 0 || wanted > count) throw std::invalid_argument("no such rows");
    for (size_t leaf = 0; leaf < buffers.size(); ++leaf) {
      const int64_t bytes = nb::cast<int64_t>(row_bytes[leaf]);
      const ArrayBytes buffer(buffers[leaf], held * bytes, ArrayBytes::kWrite);
      const ArrayBytes rows(columns[leaf], count * bytes, ArrayBytes::kWrite);
      swap_rows(buffer.data<char>(), held, rows.data<char>(), bytes, chosen.data<int64_t>(), before, wanted);
    }
    swapped[0] = wanted;
  });
}

}  // namespace

NB_MODULE(_native_data, module) {
  module.attr("Calls") = nb::steal(make_calls_type());
  module.attr("Guarded") = nb::steal(make_guarded_type());
  module.attr("Stream") = nb::steal(make_stream_type());
  module.def("holds", [](nb::tuple guard) { return holds(guard.ptr()); });
  bind_shuffle(module);
  bind_program(module);
}

}  // namespace kernels

#include "formats/checkpoint_index.h"
#include "tests/fuzz/fuzz.h"

// Legacy files are plain pickles with no CRC, so mutations reach the parser, and on the heap ASan sees
// overreads.
void ballast::fuzz(std::string_view bytes) { index_legacy_torch({bytes}); }

#include "formats/checkpoint_index.h"
#include "tests/fuzz/fuzz.h"

void ballast::fuzz(std::string_view bytes) { index_safetensors({bytes}); }

#include "metrics/extractors/inception_stages.h"

namespace ballast::inception {
namespace {

Unit unpadded(const char* name, int64_t channels, int64_t stride) {
  return {name, channels, 3, 3, stride, false};
}

Branch chain(std::vector<Unit> units, Pooling pool = Pooling::kNone) { return {std::move(units), {}, pool}; }

Stage mixed_5(const char* prefix, int64_t pooled) {
  return {prefix,
          {chain({{"branch1x1", 64}}), chain({{"branch5x5_1", 48}, {"branch5x5_2", 64, 5, 5}}),
           chain({{"branch3x3dbl_1", 64}, {"branch3x3dbl_2", 96, 3, 3}, {"branch3x3dbl_3", 96, 3, 3}}),
           chain({{"branch_pool", pooled}}, Pooling::kAverage)}};
}

Stage mixed_6a() {
  return {"Mixed_6a.",
          {chain({unpadded("branch3x3", 384, 2)}),
           chain({{"branch3x3dbl_1", 64}, {"branch3x3dbl_2", 96, 3, 3}, unpadded("branch3x3dbl_3", 96, 2)}),
           chain({}, Pooling::kMaxHalving)}};
}

Stage mixed_6(const char* prefix, int64_t inner) {
  return {prefix,
          {chain({{"branch1x1", 192}}),
           chain({{"branch7x7_1", inner}, {"branch7x7_2", inner, 1, 7}, {"branch7x7_3", 192, 7, 1}}),
           chain({{"branch7x7dbl_1", inner},
                  {"branch7x7dbl_2", inner, 7, 1},
                  {"branch7x7dbl_3", inner, 1, 7},
                  {"branch7x7dbl_4", inner, 7, 1},
                  {"branch7x7dbl_5", 192, 1, 7}}),
           chain({{"branch_pool", 192}}, Pooling::kAverage)}};
}

Stage mixed_7a() {
  return {"Mixed_7a.",
          {chain({{"branch3x3_1", 192}, unpadded("branch3x3_2", 320, 2)}),
           chain({{"branch7x7x3_1", 192},
                  {"branch7x7x3_2", 192, 1, 7},
                  {"branch7x7x3_3", 192, 7, 1},
                  unpadded("branch7x7x3_4", 192, 2)}),
           chain({}, Pooling::kMaxHalving)}};
}

Stage mixed_7(const char* prefix, Pooling pool) {
  return {
      prefix,
      {chain({{"branch1x1", 320}}),
       {.units = {{"branch3x3_1", 384}}, .fork = {{"branch3x3_2a", 384, 1, 3}, {"branch3x3_2b", 384, 3, 1}}},
       {.units = {{"branch3x3dbl_1", 448}, {"branch3x3dbl_2", 384, 3, 3}},
        .fork = {{"branch3x3dbl_3a", 384, 1, 3}, {"branch3x3dbl_3b", 384, 3, 1}}},
       chain({{"branch_pool", 192}}, pool)}};
}

}  // namespace

std::vector<Stage> stages() {
  return {{"Conv2d_", {chain({unpadded("1a_3x3", 32, 2), unpadded("2a_3x3", 32, 1), {"2b_3x3", 64, 3, 3}})}},
          {"Conv2d_", {chain({{"3b_1x1", 80}, unpadded("4a_3x3", 192, 1)}, Pooling::kMaxHalving)}},
          {"", {chain({}, Pooling::kMaxHalving)}},
          mixed_5("Mixed_5b.", 32),
          mixed_5("Mixed_5c.", 64),
          mixed_5("Mixed_5d.", 64),
          mixed_6a(),
          mixed_6("Mixed_6b.", 128),
          mixed_6("Mixed_6c.", 160),
          mixed_6("Mixed_6d.", 160),
          mixed_6("Mixed_6e.", 192),
          mixed_7a(),
          mixed_7("Mixed_7b.", Pooling::kAverage),
          mixed_7("Mixed_7c.", Pooling::kMax)};
}

}  // namespace ballast::inception

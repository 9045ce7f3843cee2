#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "metrics/score.h"
#include "sampler/probe.h"

namespace ballast {

/// The words that users type for a setting's values. A value's first word is the one that is recorded.
template <class Value>
using Names = std::vector<std::pair<std::string, Value>>;

template <class Value>
const std::string& name_of(const Value& value, const Names<Value>& names) {
  return std::ranges::find(names, value, &Names<Value>::value_type::second)->first;
}

/// `name` is one of them.
template <class Value>
Value value_of(const std::string& name, const Names<Value>& names) {
  return std::ranges::find(names, name, &Names<Value>::value_type::first)->second;
}

inline const Names<c10::ScalarType> kPrecisions{{"auto", c10::ScalarType::Undefined},
                                                {"float32", c10::kFloat},
                                                {"fp16", c10::kHalf},
                                                {"bfloat16", c10::kBFloat16},
                                                {"fp32", c10::kFloat},
                                                {"float16", c10::kHalf},
                                                {"bf16", c10::kBFloat16}};

inline const Names<Guidance> kGuidances{
    {"none", Guidance::kNone}, {"clean", Guidance::kClean}, {"noised", Guidance::kNoised}};

inline const Names<Protocol> kProtocols{{"exact", Protocol::kExact}, {"adm", Protocol::kAdm}};

}  // namespace ballast

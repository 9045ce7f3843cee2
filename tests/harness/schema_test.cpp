// experiments/schema.json against the code that reads experiments.
#include <gmock/gmock.h>

#include <map>
#include <regex>
#include <set>

#include "formats/error.h"
#include "harness/experiment/document.h"
#include "harness/experiment/row_settings.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

using Names = std::set<std::string>;

/// Each dotted key, with its choices if it has any.
void collect(const Json& schema, const Json& node, const std::string& key,
             std::map<std::string, Names>& keys) {
  if (node.contains("$ref"))
    return collect(schema, schema.at(Json::json_pointer(node.at("$ref").get<std::string>().substr(1))), key,
                   keys);
  if (node.contains("then")) collect(schema, node.at("then"), key, keys);
  const Json properties = node.value("properties", Json::object());
  for (const auto& [name, below] : properties.items()) {
    const std::string path = key.empty() ? name : fmt::format("{}.{}", key, name);
    keys[path];
    collect(schema, below, path, keys);
  }
  for (const Json& choice : node.value(Json::json_pointer("/anyOf/0/enum"), Json::array())) {
    if (choice.is_string()) keys[key].insert(choice.get<std::string>());
  }
}

std::map<std::string, Names> keys_of_schema() {
  const Json schema = read_json(source_path("experiments/schema.json"));
  std::map<std::string, Names> keys;
  collect(schema, schema.at("definitions").at("settings"), "", keys);
  return keys;
}

Settings settings_with(const std::vector<std::string>& overrides) {
  Document document = read_experiment_document("fashion");
  for (const auto& assignment : overrides) document.apply_override(assignment);
  return Settings(document.shared);
}

TEST(Schema, HasEveryKeyAndNoOther) {
  // These are read before a row is, or hold names of the user's.
  Names known{"inputs",        "paired",       "published",    "rule.parameters",
              "tune.at_least", "tune.at_most", "tune.minimise"};
  for (const auto& overrides :
       std::vector<std::vector<std::string>>{{"decoder=sd_vae_ema", "guide.preset=inpainting"},
                                             {"denoiser=dit256", "guide=style"},
                                             {"decoder.script=a", "decoder.image_size=28", "guide.script=a",
                                              "judge.script=a", "extractor.script=a", "rule=a"},
                                             {}}) {
    Settings settings = settings_with(overrides);
    message_of<InputError>([&] { read_row("row", settings, "file"); });
    known.insert(settings.known().begin(), settings.known().end());
  }
  std::erase_if(known, [](const std::string& key) {
    return key == "methods" || key == "extends" || key.starts_with("tune.at_least.");
  });
  for (const auto& [key, choices] : keys_of_schema())
    EXPECT_EQ(known.erase(key), 1) << key << " is never read";
  EXPECT_THAT(known, testing::IsEmpty());
}

TEST(Schema, HasEveryChoiceAndNoOther) {
  int checked = 0;
  for (const auto& [key, choices] : keys_of_schema()) {
    // A judge is a guide, of which only the classifiers make sense.
    if (choices.empty() || key == "judge.preset") continue;
    Settings settings = settings_with({key + "=?"});
    const std::string message = message_of<InputError>([&] { read_row("row", settings, "file"); });
    const std::string list = message.substr(message.find("choices are ") + 12);
    const std::regex comma(", ");
    EXPECT_EQ(choices, Names(std::sregex_token_iterator(list.begin(), list.end(), comma, -1), {})) << key;
    ++checked;
  }
  EXPECT_GT(checked, 20);
}

}  // namespace
}  // namespace ballast::test

#include "harness/report/effects.h"

#include <set>

#include "harness/report/wording.h"

namespace ballast::report {
namespace {

/// With the filter as its two moments.
Facts parts_of(const Row& row) {
  Facts settings = row.settings;
  const std::string filter = settings["filter"];
  settings.erase("filter");
  for (const char* moment : {"first", "second"}) {
    if (filter == moment || filter == "both") settings[moment] = "";
  }
  return settings;
}

Facts lacking(Facts settings, const Part& part) {
  for (const auto& key : part.keys) settings.erase(key);
  return settings;
}

std::string doubt_about(const Search& search) {
  const Row& best = *search.best;
  const auto beyond = [&](auto is_beyond) {
    return std::ranges::any_of(search.tried,
                               [&](const Row* row) { return is_beyond(row->scale, best.scale); });
  };
  const bool on_edge = best.swept && !(beyond(std::less{}) && beyond(std::greater{}));
  const std::string doubt = on_edge ? "lay on the edge of its search" : best.doubt;
  return doubt.empty() ? "" : fmt::format("the scale of {} {}", best.name, doubt);
}

bool share_a_seed(const Row& a, const Row& b) {
  return std::ranges::find_first_of(a.trials, b.trials, {}, &Trial::seed, &Trial::seed) != a.trials.end();
}

bool can_pair_all(Rows rows, const Rows& others, const std::vector<std::string>& metrics) {
  rows.insert(rows.end(), others.begin(), others.end());
  return std::ranges::all_of(metrics, [&](const auto& metric) { return can_pair(rows, metric); });
}

void add_effects(Ablation& ablation, const Part& part, const std::vector<Search>& searches) {
  Effect mean{part.name};
  std::set<std::pair<std::string, std::string>> compared;
  const auto samples_of = [](const Row& row) {
    const Facts& facts = row.trials[0].provenance;
    return facts.at("id") +
           (facts.contains("sampled.sampling_code") ? facts.at("sampled.sampling_code") : "");
  };
  std::vector<Facts> settings;
  std::ranges::transform(searches, std::back_inserter(settings),
                         [](const Search& search) { return parts_of(*search.best); });
  for (size_t added = 0; added < searches.size(); ++added) {
    if (!settings[added].contains(part.keys[0])) continue;
    const Facts wanted = lacking(settings[added], part);
    for (size_t base = 0; base < searches.size(); ++base) {
      const Search &with = searches[added], &without = searches[base];
      if (settings[base] != wanted || !share_a_seed(*with.best, *without.best)) continue;
      // One row may stand in two of a paper's tables, and is still one piece of evidence.
      if (!compared.emplace(samples_of(*without.best), samples_of(*with.best)).second) continue;
      Effect effect{part.name,
                    {without.best},
                    {with.best},
                    doubt_about(without),
                    without.tried.size() * with.tried.size()};
      if (effect.doubt.empty()) effect.doubt = doubt_about(with);
      effect.paired = can_pair_all(effect.with, effect.without, ablation.metrics);
      ablation.effects.push_back(effect);
      if (!effect.doubt.empty()) continue;
      mean.without.push_back(without.best);
      mean.with.push_back(with.best);
      mean.choices = std::max(mean.choices, effect.choices);
    }
  }
  // A mean of pairs that were each picked from many would need intervals too wide to be of use.
  if (mean.is_mean() && mean.choices == 1 && can_pair_all(mean.with, mean.without, ablation.metrics))
    ablation.effects.push_back(mean);
}

Ablation ablation_of(const std::vector<Search>& searches) {
  Rows rows;
  std::ranges::transform(searches, std::back_inserter(rows), &Search::best);
  Ablation ablation{main_metrics(rows)};
  std::erase_if(ablation.metrics, [&](const std::string& metric) {
    return !facts_of(metric).main || std::ranges::any_of(rows, [&](const Row* row) {
      return !row->metrics.contains(metric) || !row->metrics.at(metric).bounded();
    });
  });
  if (ablation.metrics.empty()) return ablation;
  for (const Part& part : kParts) add_effects(ablation, part, searches);
  return ablation;
}

}  // namespace

std::string Effect::verdict(const std::string& metric) const {
  if (!doubt.empty()) return "no verdict";
  const Interval& change = changes.at(metric);
  if (change.low <= 0 && change.high >= 0) return "no difference shown";
  return (change.value < 0) == facts_of(metric).lower_is_better ? "better" : "worse";
}

Ablations find_effects(const Rows& rows) {
  Ablations ablations;
  const auto family_of = [](const Search& search) {
    Facts settings = parts_of(*search.best);
    for (const Part& part : kParts) settings = lacking(settings, part);
    return settings;
  };
  for (Rows& comparable : comparable_sets(rows)) {
    std::set<Facts> searched;
    for (const Row* row : comparable) {
      if (row->searched) searched.insert(row->settings);
    }
    // Beside a tuned row, its like at another scale is only a control.
    std::erase_if(comparable, [&](const Row* row) {
      return !row->settings.contains("filter") || (!row->searched && searched.contains(row->settings));
    });
    for (const auto& family : group_by(searches_of(comparable), family_of)) {
      if (Ablation ablation = ablation_of(family); !ablation.effects.empty())
        ablations.all.push_back(std::move(ablation));
    }
  }
  for (const Ablation& ablation : ablations.all) {
    for (const Effect& effect : ablation.effects)
      ablations.comparisons += effect.choices * ablation.metrics.size();
  }
  ablations.confidence = 1 - kRisk / static_cast<double>(std::max<size_t>(ablations.comparisons, 1));
  for (Ablation& ablation : ablations.all) {
    for (Effect& effect : ablation.effects) {
      for (const auto& metric : ablation.metrics)
        effect.changes[metric] = difference(effect.with, effect.without, metric, ablations.confidence);
    }
  }
  return ablations;
}

}  // namespace ballast::report

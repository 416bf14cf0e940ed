#include "config/expressions/unroll.h"

#include "config/yaml.h"
#include "tests/support/checks.h"

namespace delta::config {
namespace {

using testing::fails_with;

Value yaml(const std::string& text) { return parse_yaml(text, {Location::named("c.yaml").source, 1}); }

Value unrolled(const std::string& text) {
  Value file = yaml(text);
  const Value templates = file["templates"];
  Budget budget;
  Scope settings(budget, Scope::Kind::settings, yaml("{width: 3}"));
  Scope facts(settings, Scope::Kind::facts, yaml("{bands: 4, classes: ~}"));
  Scope params(facts, Scope::Kind::params, file["params"]);
  return unroll(file["layers"], templates, params, 100);
}

TEST(Unrolling, RepeatsAndChooses) {
  EXPECT_EQ(unrolled(R"(
params: {depth: 2, width: "{{ width * bands }}"}
layers:
  - for:
      range: depth
      with_index: level
      iterate:
        - for_each: {items: [a, b], iterate: [A: {name: "{{ item }}{{ level }}{{ index }}"}]}
  - for: {range: 0, iterate: [Never]}
  - if: {condition: "{{ depth > 2 }}", then: [Deep], else: [B: {filters: width, size: bands}]}
  - "{{ 'C' if depth == 2 }}"
  - "{{ 'D' if depth == 3 }}"
)"),
            yaml("[A: {name: a00}, A: {name: b01}, A: {name: a10}, A: {name: b11}, B: {filters: 12, size: 4}, C]"));
}

TEST(Unrolling, ATemplateIsUsedLikeALayer) {
  EXPECT_EQ(unrolled(R"(
templates:
  unit: [A: {filters: "{{ filters }}", size: "{{ size | default(3) }}"}, B]
  named: [A: {name: "{{ name }}_a"}]
  plain: [C]
layers: [unit: {filters: 8, name: last, inputs: first}, named: {name: x}, plain]
)"),
            yaml("[A: {filters: 8, size: 3, inputs: first}, B: {name: last}, A: {name: x_a}, C]"));
}

TEST(Unrolling, LeavesAFactThatIsNotKnownOnlyWhereNothingIsComputedFromIt) {
  EXPECT_EQ(unrolled("layers: [A: {filters: classes}]"), yaml("[A: {filters: classes}]"));
  EXPECT_THROW(unrolled("layers: [A: {filters: '{{ 1 if classes == 2 else 9 }}'}]"), NotKnownYet);
  EXPECT_THROW(unrolled("templates: {t: [A: {a: '{{ n == 2 }}'}]}\nlayers: [t: {n: classes}]"), NotKnownYet);
}

TEST(Unrolling, SlipsPointAtTheirLine) {
  const auto refuses = [](const std::string& text, std::initializer_list<std::string> parts) {
    EXPECT_TRUE(fails_with([&] { unrolled(text); }, parts)) << text;
  };
  const std::string templates = "templates:\n  a: [b]\n  b: [a]\n  t: [A: {n: '{{ n }}', name: x}]\n";
  refuses(templates + "layers: [a]", {"c.yaml:3", "a -> b -> a"});
  refuses(templates + "layers: [t]", {"c.yaml:4 (used at c.yaml:5)", "'n' is not defined"});
  refuses(templates + "layers: [t: {n: 1, m: 2}]", {"c.yaml:5", "does not use 'm'"});
  refuses(templates + "layers: [a: {n: 1}]", {"c.yaml:5", "does not use 'n'"});
  refuses(templates + "layers: [t: {n: 1, name: y}]", {"c.yaml:5", "has that already"});
  refuses("\nlayers: [for: {rnage: 2, iterate: []}]", {"c.yaml:2", "did you mean 'range'"});
  refuses("\nlayers: [for: {range: 2}]", {"c.yaml:2", "'iterate' of 'for' is missing"});
  refuses("\nlayers: [for_each: {items: 3, iterate: [A]}]", {"c.yaml:2", "must be a list"});
  refuses("\nlayers: [for: {range: 101, iterate: [A]}]", {"c.yaml:2", "limit of 100 layers"});
  refuses("\nlayers: [for: {range: 1000000000000, iterate: []}]", {"c.yaml:2", "limit of 1,000,000"});
}

}  // namespace
}  // namespace delta::config

#include <random>

#include "config/expressions/scope.h"
#include "config/expressions/syntax.h"
#include "config/yaml.h"
#include "tests/support/checks.h"

namespace delta::config {
namespace {

using testing::fails_with;

Value yaml(const std::string& text) { return parse_yaml(text, {Location::named("c.yaml").source, 1}); }

Value expanded(const std::string& text,
               const std::string& settings = "{n: 5, name: Lake, sizes: [8, 16, 32], net: {w: 4}}") {
  Budget budget;
  return Scope(budget, Scope::Kind::settings, yaml(settings))
      .expand(Value(text).locate({Location::named("c.yaml").source, 9}));
}

// The expected values are Jinja's.
TEST(Expressions, FollowJinja) {
  const std::vector<std::pair<std::string, Value>> cases = {
      {"1 + 2 * 3 ** 2", 19},
      {"-2 ** 2", 4},
      {"2 ** -1", 0.5},
      {"7 / 2", 3.5},
      {"[-7 // 2, -7 % 3, 7 % -3, 7.5 // 2]", yaml("[-4, 2, -2, 3.0]")},
      {"1e-3 * 2", 0.002},
      {"(n - 1) * net.w + sizes[-1] + sizes.0", 56},
      {"settings.net['w']", 4},
      {"1 < n <= 5 and not n == 4", true},
      {"0 or '' or 'x'", "x"},
      {"16 in sizes and 'ak' in name and 'h' not in net", true},
      {"'a' if n > 9 else 'b' if n is odd else 'c'", "b"},
      {"name ~ '_' ~ n * 2", "Lake_10"},
      {"sizes[::-1] + [1] * 2", yaml("[32, 16, 8, 1, 1]")},
      {"[sizes[1:], sizes[:-2], name[1:3], sizes[9:]]", yaml("[[16, 32], [8], ak, []]")},
      {"{'a': {'b': (1, 2)}}", yaml("{a: {b: [1, 2]}}")},
      {"range(n, 0, -2) | list", yaml("[5, 3, 1]")},
      {"[absent | default(3), n | default(3), 0 | d(3, true), net.h | default(2)]", yaml("[3, 5, 3, 2]")},
      {"[absent is defined, n is not undefined, none is none, 9 is divisibleby 3]", yaml("[false, true, true, true]")},
      {"['12' | int, 2.9 | int, '1.5' | float, -3 | abs]", yaml("[12, 2, 1.5, 3]")},
      {"[2.5 | round, 2.17 | round(1), 2.1 | round(method='ceil')]", yaml("[2.0, 2.2, 3.0]")},
      {"[sizes | min, sizes | max, sizes | sum, sizes | length, sizes | first, sizes | last]",
       yaml("[8, 32, 56, 3, 8, 32]")},
      {"[3, 1, 2] | sort(reverse=true) | join('-')", "3-2-1"},
      {"(' a b ' | trim | replace(' ', '/') | upper).split('/')", yaml("[A, B]")},
      {"'%s_%02d_%.1f%%' | format(name | lower, n, 0.25)", "lake_05_0.2%"},
      {"'höhe' | length", 4}};
  for (const auto& [text, value] : cases) EXPECT_EQ(expanded("{{ " + text + " }}"), value) << text;
  EXPECT_EQ(expanded("{% if n < 3 %}a{% elif n < 9 -%} b{{ n }} {%- else %}c{% endif %}.tif"), Value("b5.tif"));
}

TEST(Expressions, ResultsAreReadAgainAsValues) {
  setenv("DELTA_TEST_EPOCHS", "012", 1);
  EXPECT_EQ(expanded("{{ env.DELTA_TEST_EPOCHS }}"), Value(12));
  EXPECT_EQ(expanded("{{ env['DELTA_TEST_EPOCHS'] }}").text(), "012");
  EXPECT_EQ(expanded("{{ env('DELTA_TEST_UNSET', 3) }}"), Value(3));
  EXPECT_EQ(expanded("[{{ n }}, {{ max(n, 7) }}]"), yaml("[5, 7]"));
  EXPECT_EQ(expanded("[ab]*{{ n }}[0-9]"), Value("[ab]*5[0-9]"));
  EXPECT_EQ(expanded("{{ 'a/b/c.tif' | dirname | basename }}{{ '_x' if n > 9 }}"), Value("b"));
  EXPECT_EQ(expanded("{{ env.DELTA_TEST_EPOCHS | string }}"), Value("012"));
  EXPECT_EQ(expanded("{{ n +\n 1 }}\n"), Value(6));
  EXPECT_EQ(expanded("{{ [1 if a else 2, not 'False', not 'north'] }}", "{a: no}"), yaml("[2, true, false]"));
  setenv("DELTA_TEST_TEXT", "{{ n }}: #1", 1);
  EXPECT_EQ(expanded("{{ env.DELTA_TEST_TEXT }}"), Value("{{ n }}: #1"));
}

TEST(Expressions, SlipsNameTheLineTheCauseAndTheRemedy) {
  const auto refuses = [](const std::string& text, const std::string& part) {
    EXPECT_TRUE(fails_with([&] { expanded(text); }, {"c.yaml:9", part})) << text;
  };
  setenv("DELTA_TEST_EPOCHS", "12", 1);
  refuses("{{ size }}", "did you mean 'sizes'");
  refuses("{{ net.width }}", "no key 'width'");
  refuses("{{ sizes[typo] | default(1) }}", "'typo' is not defined");
  refuses("{{ (typo + 1) | default(1) }}", "'typo' is not defined");
  refuses("{{ sizes[3] }}", "no item 3");
  refuses("{{ env.DELTA_TEST_UNSET }}", "DELTA_TEST_UNSET is not set");
  refuses("{{ env.DELTA_TEST_EPOCHS * 2 }}", "| int");
  refuses("{{ env.DELTA_TEST_EPOCHS == 12 }}", "| int");
  refuses("{{ n | lenght }}", "did you mean 'length'");
  refuses("{{ n / 0 }}", "divides by zero");
  refuses("{{ 9 ** 99 }}", "too large");
  refuses("{{ n + }}", "expected a value");
  refuses("{{ n", "'}}' is missing");
  refuses("a{{ none }}", "unset");
  refuses("{% for i in sizes %}x{% endfor %}", "'for' and 'for_each'");
  refuses("{% if n %}x", "endif");
}

TEST(Expressions, HaveNoWayToRunOrReadAnything) {
  for (const char* text :
       {"{{ system('true') }}", "{{ name.__class__ }}", "{{ open('x') }}", "{% include 'x' %}", "{{ `true` }}"}) {
    EXPECT_TRUE(fails_with([&] { expanded(text); }, {"c.yaml:9"})) << text;
  }
}

TEST(Expressions, StopAtTheLimits) {
  const auto refuses = [](const std::string& text, const std::string& settings = "{}") {
    EXPECT_TRUE(fails_with([&] { expanded(text, settings); }, {"c.yaml:", "limit"})) << text.substr(0, 60);
  };
  refuses("{{ range(10 ** 15) }}");
  refuses("{{ [] * 10 ** 18 }}");
  refuses("{{ [[0] * 9999] * 9999 }}");
  refuses("{{ " + std::string(2000, '(') + "1" + std::string(2000, ')') + " }}");
  refuses("{{ " + std::string(kLongestExpression, '1') + " }}");
  std::string doubling = "s0: xx\n";
  std::string nesting = "s0: 1\n";
  for (int level = 1; level <= 300; ++level) {
    const std::string below = "s" + std::to_string(level - 1);
    doubling += "s" + std::to_string(level) + ": '{{ " + below + " ~ " + below + " }}'\n";
    nesting += "s" + std::to_string(level) + ": ['{{ " + below + " }}']\n";
  }
  refuses("{{ s40 }}", doubling);
  refuses("{{ s300 }}", nesting);
  refuses("{{ settings }}", nesting);
}

TEST(Expressions, AnyRunOfTokensGivesAValueOrAnError) {
  const std::vector<std::string> tokens = {
      "n",       "name",     "sizes",  "net",   "0",     "-1",      "2.5",    "9223372036854775807",
      "''",      "'%'",      "none",   "(",     ")",     "[",       "]",      ":",
      ",",       ".",        "+",      "-",     "*",     "//",      "%",      "**",
      "~",       "<",        "==",     "in",    "if",    "else",    "not",    "| sort",
      "| round", "| format", "| join", "| int", "| max", "| first", "range(", "is even",
      "{",       "}"};
  std::mt19937 random(1);
  int values = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text;
    for (size_t count = 1 + random() % 5; count > 0; --count) text += tokens[random() % tokens.size()] + " ";
    try {
      expanded("{{ " + text + "}}");
      ++values;
    } catch (const Error& error) {
      ASSERT_TRUE(testing::mentions(error.what(), {"c.yaml:9"}));
    }
  }
  EXPECT_GT(values, 200);
}

TEST(Settings, ReferToOneAnotherInAnyOrderButNotInACircle) {
  EXPECT_EQ(expanded("{{ net }}", "{net: {a: '{{ net.b * k }}', b: 2}, k: '{{ 1 + 2 }}'}"), yaml("{a: 6, b: 2}"));
  EXPECT_TRUE(fails_with([] { expanded("{{ a }}", "a: '{{ b }}'\nb: '{{ c.x }}'\nc: {x: '{{ a }}'}"); },
                         {"c.yaml:3", "a -> b -> c.x -> a"}));
  EXPECT_TRUE(fails_with([] { expanded("{{ a | default(1) }}", "a: '{{ typo }}'"); }, {"c.yaml:1", "'typo'"}));
}

TEST(Settings, EscapedTextComesBackAsItWas) {
  const Value tree = Value::map({{"{{ k", Value::list({"a{{b}}c", "{%{", "{{{x", "{ }"})}});
  Budget budget;
  EXPECT_EQ(Scope(budget, Scope::Kind::settings, {}).expand(yaml(to_yaml(with_expressions_escaped(tree)))), tree);
}

TEST(Yaml, AsksForQuotesAroundAnExpression) {
  for (const char* text : {"a: 1\nb: {{ n }}", "a: 1\nb: {c: x{{ n }}, d: 1}", "a: 1\nb: {{ n }}/x"}) {
    EXPECT_TRUE(fails_with([&] { yaml(text); }, {"c.yaml:2", "in quotes"})) << text;
  }
}

}  // namespace
}  // namespace delta::config

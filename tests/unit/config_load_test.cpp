#include <catch2/catch.hpp>

#include <chrono>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "config/glob.hpp"
#include "config/load.hpp"
#include "config/matcher.hpp"
#include "config/near_miss.hpp"
#include "config/rules.hpp"
#include "support/files.hpp"
#include "support/paths.hpp"

namespace keyfan::config {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using Strings = std::vector<std::string>;

const std::string seeds = "cluster: {seeds: [127.0.0.1:7000]}\n";

/// A file whose rule's options start on line 6.
std::string one_rule(const std::string& strategy, const std::string& option) {
  return seeds + "rules:\n  - name: a\n    match: a:*\n    strategy: " + strategy + "\n    " + option + "\n";
}

std::string with_match(const std::string& match) {
  return seeds + "rules:\n  - name: a\n    match: " + match + "\n";
}

Strings names_in(const Loaded& loaded) {
  Strings names;
  for (const Rule& rule : loaded.settings.rules) names.push_back(rule.name);
  return names;
}

/// A scratch folder, whose name would be a glob if it were not escaped.
class Files {
 public:
  std::string write(const std::string& name, const std::string& text) {
    return dir_.write("[etc]/" + name, text);
  }

  Loaded read(const std::string& text) { return load(write("main.yaml", text)); }
  Rule rule(const std::string& text) { return read(text).settings.rules.at(0); }

  std::string mistake(const std::string& text) {
    try {
      read(text);
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  }

 private:
  test::TempDir dir_;
};

TEST_CASE("the example configuration loads, shows the defaults, and touches only demo: names") {
  const Loaded loaded = load(test::source_path("config/keyfan.yaml"));
  CHECK(loaded.warnings.empty());
  CHECK(loaded.settings.cluster.seeds.size() == 3);
  Strings strategies;
  for (const Rule& rule : loaded.settings.rules) {
    Rule defaults = default_rule(rule.strategy);
    defaults.name = rule.name;
    defaults.match = rule.match;
    defaults.layout.expected_keys = rule.layout.expected_keys;  // It has no default.
    if (rule.top) defaults.top.emplace();
    if (rule.cache) defaults.cache.emplace();
    CHECK(describe(rule) == describe(defaults));
    for (const std::string& glob : rule.match) CHECK_THAT(glob, Catch::StartsWith("demo:"));
    strategies.emplace_back(name_of(rule.strategy));
  }
  for (const std::string_view name : strategy_names())
    CHECK_THAT(strategies, Catch::VectorContains(std::string(name)));
}

TEST_CASE_METHOD(Files, "a seed is the only required setting") {
  const Settings settings = read("cluster:\n  seeds: redis-0.example:7000\nrules:\n").settings;
  CHECK(settings.cluster.seeds == std::vector<Address>{{"redis-0.example", 7000}});
  CHECK(settings.cluster.timeout == 2s);
  CHECK(settings.listen.text() == "127.0.0.1:6380");
  CHECK(settings.rules.empty());
}

TEST_CASE_METHOD(Files, "numbers, sizes, durations and addresses are read as people type them") {
  for (const std::string size :
       {"65536", "65,536", "64kb", "64 KiB", "64KB", "64Ki", "0.0625MB", "'65536 bytes'"}) {
    CHECK(rule(one_rule("sharded_bitmap", "part_size: " + size)).layout.part_size == 65536);
  }
  CHECK(rule(one_rule("bucketed_hash", "split_size: 64k")).split_size == 64'000);
  for (const std::string count : {"4000", "4_000", "4,000", "\"4000\""}) {
    CHECK(rule(one_rule("bucketed_hash", "split_at: " + count)).split_at == 4000);
  }
  for (const std::string time : {"1.1s", "1100ms", "1.1 seconds"}) {
    CHECK(rule(one_rule("replicated", "max_stale: " + time)).max_stale == 1100ms);
  }
  CHECK(rule(one_rule("bucketed_hash", "evictable: Yes")).evictable);
  CHECK(read(seeds + "listen: '[::1]:1'").settings.listen == Address{"::1", 1});
  CHECK(read(seeds + "listen: 6390").settings.listen == Address{"127.0.0.1", 6390});
  CHECK(read(seeds + "admin: 9180").settings.admin == Address{"127.0.0.1", 9180});
  CHECK_FALSE(read(seeds + "admin: off").settings.admin);
}

TEST_CASE_METHOD(Files, "log and slowlog have defaults and limits") {
  const Settings some = read(seeds + "log: {format: json}\nslowlog: {length: 0}").settings;
  CHECK(some.log.level == Log::Level::info);
  CHECK(some.log.format == Log::Format::json);
  CHECK(some.slowlog.slower_than == 10ms);
  CHECK(some.slowlog.length == 0);
  const Settings others = read(seeds + "log: {level: warning}\nslowlog: {slower_than: 1.5s}").settings;
  CHECK(others.log.level == Log::Level::warning);
  CHECK(others.log.format == Log::Format::text);
  CHECK(others.slowlog.slower_than == 1500ms);
  CHECK(others.slowlog.length == 128);
  for (const char* line :
       {"log: {level: debug}", "log: {format: xml}", "log: json", "slowlog: {length: 10001}",
        "slowlog: {slower_than: 10}", "slowlog: {slower_than: 0ms}", "admin: 70000"}) {
    CHECK_THAT(mistake(seeds + line), Contains("main.yaml:2: "));
  }
}

TEST_CASE_METHOD(Files, "each threshold of warn_at is set by itself") {
  const Thresholds some = read(seeds + "warn_at: {bytes: 1KiB}").settings.warn_at;
  CHECK(some.requests == 10'000);
  CHECK(some.bytes == 1024);
  CHECK(some.size == 1 << 20);
  const Thresholds others = read(seeds + "warn_at: {requests: 5, size: 2KiB}").settings.warn_at;
  CHECK(others.requests == 5);
  CHECK(others.bytes == 32 << 20);
  CHECK(others.size == 2048);
  CHECK_THAT(mistake(seeds + "warn_at: {requests: 0}"), Contains("main.yaml:2"));
  CHECK_THAT(mistake(seeds + "warn_at: {byts: 1}"), Contains("did you mean \"bytes\""));
}

TEST_CASE_METHOD(Files, "a mistake in cache, top or touch_every names its line and its cause") {
  const auto [strategy, option, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"bucketed_hash", "top: {size: 10}", "top"},
      {"replicated", "top: {}", "top"},
      {"bucketed_zset", "top: 10s", "whole number"},
      {"bucketed_zset", "top: {size: 0}", "1000"},
      {"bucketed_zset", "top: {size: 1001}", "1000"},
      {"bucketed_zset", "top: {refresh: 1ms}", "10ms"},
      {"bucketed_zset", "top: {refesh: 1s}", "refresh"},
      {"bucketed_hash", "cache: 5", "without a unit"},
      {"bucketed_hash", "cache: {ttl: 25h}", "1ms"},
      {"bucketed_hash", "cache: {ttl: soon}", "soon"},
      {"replicated", "touch_every: 1ms", "10ms"},
      {"replicated", "touch_every: [1s]", "touch_every"},
  }));
  CHECK_THAT(mistake(one_rule(strategy, option)), Contains(":6: ") && Contains(cause));
}

TEST_CASE_METHOD(Files, "a cache goes with any strategy, and touch_every needs one or copies") {
  CHECK(rule(one_rule("bucketed_hash", "cache: {ttl: 250ms}")).cache.value_or(Cache{}).ttl == 250ms);
  CHECK(rule(with_match("a\n    cache: {}")).cache.has_value());
  CHECK(rule(one_rule("replicated", "touch_every: 1m")).touch_every == 1min);
  CHECK(rule(with_match("a\n    touch_every: 1m\n    cache: {}")).touch_every == 1min);
  CHECK(read(seeds + "cache_memory: 1GiB").settings.cache_memory == 1 << 30);
  CHECK_THAT(mistake(one_rule("bucketed_hash", "cache: {ttl: 0s}")), Contains(":6: "));
  CHECK_THAT(mistake(one_rule("bucketed_hash", "cache: {size: 1}")), Contains("unknown key"));
  CHECK_THAT(mistake(one_rule("bucketed_hash", "touch_every: 1m")), Contains("needs `cache`"));
  CHECK_THAT(mistake(seeds + "cache_memory: 1KiB"), Contains(":2: "));
}

TEST_CASE_METHOD(Files, "files load as other systems and tools save them") {
  setenv("KEYFAN_TEST_GLOB", "a:*", 1);
  const std::string text = "# note\n" + seeds + "rules: [{name: a, match: ${KEYFAN_TEST_GLOB}}]\n";
  std::string crlf = "\xef\xbb\xbf";
  std::string cr;
  std::string utf16 = "\xff\xfe";
  for (const char c : text) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    cr += c == '\n' ? '\r' : c;
    utf16 += {c, '\0'};
  }
  const std::string json =
      "{\n\t\"cluster\":{\"seeds\":[\"a:1\"]},\n\t\"rules\":[{\"name\":\"a\",\"match\":\"a:*\"}]\n}";
  for (const std::string& file : {crlf, cr, utf16, json, "---\n" + text + "---\n"}) {
    CHECK(describe(rule(file)) == "a: \"a:*\" -> left plain");
  }
}

TEST_CASE_METHOD(Files, "a mistake is named with its line and cause") {
  struct Case {
    std::string text;
    int line;
    std::string cause;
  };
  const std::vector<Case> cases{
      {"", 1, "cluster.seeds is missing"},
      {"cluster:\n  seeds: []", 2, "at least one"},
      {"cluster:\n  seeds: localhost", 2, "has no port"},
      {"cluster:\n  seeds: a:70000", 2, "1 to 65535"},
      {"cluster:\n  seeds: 127.0.0:1", 2, "host name or IP"},
      {"cluster:\n  seeds: '::1:7000'", 2, "[::1]:7000"},
      {"cluster:\n  seeds: redis://a:1", 2, "not a URL"},
      {"cluster:\n  seeds:\n    -a:1", 2, "space after the dash"},
      {"cluster:\n  seeds:\n    -a:1\n    -b:2", 2, "space after the dash"},
      {"cluster:\n  seeds: $HOST:7000", 2, "${NAME}"},
      {"seeds: a:1", 1, "`cluster: {seeds: "},
      {seeds + "port: 6380", 2, "`listen: 127.0.0.1:6380`"},
      {seeds + "admin: true", 2, "`admin: 127.0.0.1:9180`"},
      {seeds + "tls: true", 2, "`tls: {certificate: "},
      {seeds + "log: json", 2, "format: json}`"},
      {seeds + "password: false", 2, "remove this line"},
      {one_rule("cache", ""), 5, "write `cache: true`"},
      {one_rule("top", ""), 5, "write `top: true`"},
      {one_rule("none", "ttl: 5s"), 6, "`cache: {ttl: 1s}`"},
      {"cluster:\n\tseeds: a:1", 2, "not tabs"},
      {"listen:\u00a0a:1\n# note\n" + seeds, 1, "no-break space"},
      {"rules:\n  - name:\u00a0a\n    match: a\n" + seeds, 3, "no-break space (U+00A0) in the line above"},
      {"listen:a:1\n# note\n" + seeds, 1, "space after the colon"},
      {"```yaml\n" + seeds, 1, "Markdown"},
      {",", 1, "stray punctuation"},
      {seeds + "lisen: a:1", 2, "did you mean \"listen\"?"},
      {seeds + "threads:\n\n", 2, "threads has no value"},
      {seeds + seeds, 2, "already on line 1"},
      {seeds + "---\nthreads: 1", 3, "second YAML document"},
      {seeds + "include: missing.yaml", 2, "cannot include \"missing.yaml\": No such file"},
      {seeds + "include: rules\\*.yaml", 2, "backslash"},
      {seeds + "rules:\n  name: a", 2, "expected a list"},
      {seeds + "rules:\n- match: a", 3, "no `name`"},
      {seeds + "rules:\n- name: a", 3, "no `match`"},
      {seeds + "rules:\n- {name: a, match: a}\n- {name: a, match: b}", 4, "main.yaml:3"},
      {seeds + "rules:\n- {name: a, match: a, split_at: 5,000}", 3, "comma ends the value"},
      {with_match("*"), 4, "in quotes"},
      {with_match("*:cart"), 4, "in quotes"},
      {with_match("!a b"), 4, "YAML tag"},
      {with_match("“a:*”"), 4, "curly quotes"},
      {with_match("caf\xe9:*"), 4, "not UTF-8"},
      {with_match("\"a:*\n    strategy: replicated"), 4, "closing quote"},
      {with_match(R"("a\*")"), 4, "single quotes"},
      {with_match("a:*, b:*"), 4, "several globs"},
      {with_match("keyfan:*"), 4, "keeps for itself"},
      {with_match("${KEYFAN_TEST_UNSET}"), 4, "KEYFAN_TEST_UNSET is not set"},
      {with_match("${A:-b}"), 4, "${NAME}"},
      {one_rule("bucketed_hsah", ""), 5, "did you mean \"bucketed_hash\"?"},
      {one_rule("bitmap", ""), 5, "did you mean \"sharded_bitmap\"?"},
      {one_rule("bucketed_hash", "bukets: 4"), 6, "did you mean \"buckets\"?"},
      {one_rule("bucketed_hash", "buckets: -4"), 6, "1 to 65536, or auto"},
      {one_rule("bucketed_hash", "buckets: 65537"), 6, "1 to 65536, or auto"},
      {one_rule("bucketed_hash", "split_at: 5.000"), 6, "whole number"},
      {one_rule("bucketed_hash", "split_at: 18446744073709551617"), 6, "whole number"},
      {one_rule("bucketed_hash", "split_size: 1,500MB"), 6, "ambiguous comma"},
      {one_rule("bucketed_hash", "evictable: maybe"), 6, "true or false"},
      {one_rule("bucketed_hash", "copies: 3"), 6, "belongs to strategy replicated"},
      {one_rule("sharded_bitmap", "part_size: 63"), 6, "64B to 64MiB"},
      {one_rule("sharded_bitmap", "part_size: 1 mbs"), 6, "unknown unit"},
      {one_rule("replicated", "max_stale: 5"), 6, "ambiguous without a unit"},
  };
  for (const auto& [text, line, cause] : cases) {
    CAPTURE(text);
    CHECK_THAT(mistake(text), Contains("main.yaml:" + std::to_string(line) + ": ") && Contains(cause));
  }
}

TEST_CASE_METHOD(Files, "a flag or the main value stands for a map") {
  CHECK(describe(rule(one_rule("none", "cache: true"))) == describe(rule(one_rule("none", "cache: {}"))));
  CHECK(describe(rule(one_rule("none", "top: yes"))) == describe(rule(one_rule("none", "top: {}"))));
  CHECK(rule(one_rule("none", "cache: 5s")).cache.value_or(Cache{}).ttl == 5s);
  CHECK(rule(one_rule("none", "top: 25")).top.value_or(Top{}).size == 25);
  for (const char* option : {"cache: false", "top: off", "touch_every: No"})
    CHECK(describe(rule(one_rule("none", option))) == "a: \"a:*\" -> left plain");
  const Settings off =
      read("admin: false\ntls: false\nslowlog: false\ncluster: {seeds: a:1, tls: false}").settings;
  CHECK_FALSE((off.admin || off.tls || off.cluster.tls || off.slowlog.length > 0));
  const Settings on = read("slowlog: 5ms\ncluster: {seeds: a:1, tls: true}").settings;
  CHECK(on.cluster.tls);
  CHECK(on.slowlog.slower_than == 5ms);
}

TEST_CASE_METHOD(Files, "the cluster's password is given to anonymous clients only on request") {
  const std::string cluster = "cluster:\n  seeds: a:1\n  password: secret\n";
  CHECK_THAT(mistake(cluster), Contains("main.yaml:3: ") && Contains("`allow_anonymous: true`"));
  CHECK_THAT(mistake(cluster + "allow_anonymous: false"), Contains("main.yaml:3: "));
  CHECK(mistake(cluster + "allow_anonymous: true") == "accepted");
  CHECK(mistake(cluster + "password: other") == "accepted");
}

TEST_CASE_METHOD(Files, "a variable in another syntax is a mistake, which does not show it") {
  for (const std::string value :
       {"$SECRET", "$secret", "$mySecret", "$(SECRET)", "%SECRET%", "{{ .SECRET }}"}) {
    CHECK_THAT(
        mistake(seeds + "password: '" + value + "'"),
        Contains("main.yaml:2: ") && Contains("${NAME}") && !Contains("secret", Catch::CaseSensitive::No));
  }
  for (const std::string value : {"$", "pa$$WORD", "$ecret!", "$2b$12$AB", "100%", "a$B"})
    CHECK(read(seeds + "password: '" + value + "'").settings.password == value);
}

TEST_CASE_METHOD(Files, "a glob that seems meant as something else is a mistake") {
  const std::vector<std::pair<std::string, Strings>> mistakes{
      {"regular expression",
       {"^a:*", "a:*$", "a:.*", ".*", "a.+", "a:\\d*", "a:[0-9]+", "[a-f]{4}", "(a|b):*", "a:(.*)", "a:.+:b",
        "/^a/"}},
      {"several globs",
       {"a:*,b:*", "a,b", "*:a,*:b", "a:*,", "{a,b}:*", "a:*|b:*", "a:*; b:*", "a:* b:*", "a:*|b",
        "a:*,1:*"}},
      {"never closed", {"a:[0-9", "a:[\\]"}},
      {"matches nothing", {"a[]"}},
      {"[^...]", {"[!a]*"}},
      {"[0-9]", {"[[:digit:]]"}},
      {"after the dash", {"-a:*", "-\"a:*\""}},
      {"one pair", {"\"a:*\""}},
      {"write *", {"a:%"}},
      {"end it in *", {"a:"}},
      {"${NAME}", {"$PREFIX:*"}},
  };
  for (const auto& [cause, globs] : mistakes) {
    for (const std::string& glob : globs) {
      CAPTURE(glob);
      CHECK_THAT(mistake(with_match("'" + glob + "'")), Contains("main.yaml:4: ") && Contains(cause));
    }
  }
  for (const std::string glob :
       {"user.*", "user.*-*", "geo:*,*", "a|*|b*", "{a}:*", "[ab]{tag}", "a[,]b", "a\\,b", "\\^a", "a:\\[0",
        "c++:*", "*:", "a (b) *", "a$b", "-1:*", "\\$SYS/*"}) {
    CHECK(rule(with_match("'" + glob + "'")).match == Strings{glob});
  }
}

TEST_CASE("any name has a glob that draws no complaint") {
  constexpr std::string_view alphabet = "aAB1^$.+(|),; -\"%:{}/";
  std::mt19937 random{std::mt19937::default_seed};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int i = 0; i < 20'000; ++i) {
    std::string name;
    std::string glob;
    for (std::size_t left = 1 + random() % 6; left > 0; --left) {
      name += alphabet[random() % alphabet.size()];
      glob += random() % 5 == 0 ? '*' : name.back();
    }
    glob = unmistakable(glob);
    if (!glob_match(glob, name) || !glob_complaint(glob).empty() || foreign_variable(glob)) FAIL(glob);
  }
}

TEST_CASE_METHOD(Files, "a variable is only ever text, and no error shows it") {
  setenv("KEYFAN_TEST_SEEDS", "a:1, b:2", 1);
  setenv("KEYFAN_TEST_SECRET", "hunter2\nthreads: ${X}] #", 1);
  CHECK(
      read("cluster: {seeds: [${KEYFAN_TEST_SEEDS}]} # ${KEYFAN_TEST_UNSET}").settings.cluster.seeds.size() ==
      2);
  CHECK(rule(with_match("[${KEYFAN_TEST_SECRET}, $${a}$*]")).match ==
        Strings{"hunter2\nthreads: ${X}] #", "${a}$*"});
  for (const std::string key : {"threads", "listen", "include"}) {
    CHECK_THAT(mistake(seeds + key + ": ${KEYFAN_TEST_SECRET}"),
               Contains("${KEYFAN_TEST_SECRET}") && !Contains("hunter2"));
  }
}

TEST_CASE_METHOD(Files, "included rules follow the file's own, in order and once each") {
  write("rules/b.yaml", "rules: [{name: b, match: b}]");
  write("rules/a.yaml", "rules: [{name: a, match: a}]");
  write("rules/c.yaml", "rules: [{name: c, match: c}]");
  write("rules/empty.yaml", "# nothing yet\n");
  const Loaded loaded =
      read(seeds + "include: [rules/c.yaml, rules/*.yaml, '*.yaml', none/*]\nrules: [{name: own, match: x}]");
  CHECK(names_in(loaded) == Strings{"own", "c", "a", "b"});
  REQUIRE(loaded.warnings.size() == 1);
  CHECK_THAT(loaded.warnings[0], Contains("\"none/*\" matches no file"));

  write("rules/d.yaml", "\nthreads: 2");
  CHECK_THAT(mistake(seeds + "include: rules/*.yaml"), Contains("d.yaml:2: unknown key \"threads\""));
}

TEST_CASE_METHOD(Files, "a rule can take its settings from another's anchor") {
  const Loaded loaded =
      read(seeds + "rules:\n- &base {name: a, match: a, strategy: replicated, copies: 3}\n" +
           "- {name: b, <<: *base, match: b}");
  CHECK(describe(loaded.settings.rules.at(1)) == "b: \"b\" -> replicated, copies 3, max_stale 5s");
}

TEST_CASE_METHOD(Files, "oversized, deep and self-multiplying files are refused") {
  CHECK_THAT(mistake(std::string(3 << 20, '#')), Contains("over 2 MiB"));
  CHECK_THAT(mistake(std::string(5000, '[')), Contains("nested"));
  CHECK_THAT(mistake("rules: &a [*a]"), Contains("its own anchor"));
  std::string bomb = "- &a [x, x]\n";
  for (int i = 0; i < 40; ++i) {
    const std::string last = "*a" + std::string(i, 'a');
    bomb += "- &aa" + std::string(i, 'a') + " [" + last + ", " + last + "]\n";
  }
  CHECK_THAT(mistake(bomb), Contains("counting aliases"));
}

TEST_CASE_METHOD(Files, "a hidden rule draws a warning, also among thousands") {
  std::string text = seeds + "rules:\n- {name: narrow, match: 'p7:vip:*'}\n";
  for (int i = 0; i < 3000; ++i) {
    text += "- {name: r" + std::to_string(i) + ", match: 'p" + std::to_string(i) + ":*'}\n";
  }
  const Loaded loaded = read(text + "- {name: late, match: ['p7:old:?', 'q*']}\n");
  REQUIRE(loaded.warnings.size() == 1);
  CHECK_THAT(loaded.warnings[0],
             Contains("main.yaml:3004: warning: \"p7:old:?\" of rule \"late\"") && Contains("\"r7\""));
  CHECK(Matcher(loaded.settings.rules).find("p2999:x") == 3000U);
}

TEST_CASE_METHOD(Files, "the search for hidden rules says when it gives up") {
  std::string text = seeds + "rules:\n";
  for (int i = 0; i < 100; ++i) {
    const std::string number = std::to_string(i);
    text += "- {name: r" + number + ", match: '?" + number + std::string(1000, 'x') + "'}\n";
  }
  const Strings warnings = read(text).warnings;
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], Contains("too many globs start alike"));
}

}  // namespace
}  // namespace keyfan::config

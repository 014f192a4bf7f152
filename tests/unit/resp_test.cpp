#include <catch2/catch.hpp>

#include "resp/framer.hpp"
#include "resp/request_parser.hpp"
#include "resp/value.hpp"
#include "resp/writer.hpp"

using namespace keyfan::resp;
using namespace std::string_literals;

namespace {

/// What the parser makes of `input` when it arrives `step` bytes at a time: each request's words between
/// bars, up to the first error.
std::string requests_in(std::string_view input, std::size_t step, const RequestLimits& limits = {}) {
  using Status = RequestParser::Status;
  RequestParser parser;
  RequestParser::Parsed parsed;
  std::string seen;
  std::string arrived;
  for (std::size_t at = 0; at < input.size(); at += step) {
    arrived += input.substr(at, step);
    for (Status status; (status = parser.parse(arrived, parsed, limits)) != Status::incomplete;) {
      if (status == Status::broken) return seen + parsed.text;
      if (status != Status::empty) {
        for (const auto word : status == Status::line ? words_of(parsed.text) : parsed.words)
          seen.append(word).append("|");
        seen += ";";
      }
      arrived.erase(0, parsed.size);
    }
  }
  return seen;
}

}  // namespace

TEST_CASE("the framer finds the end of every kind of reply, however it arrives") {
  for (const std::string frame :
       {"+OK\r\n", "-ERR no\r\n", ":-1\r\n", "$-1\r\n", "*-1\r\n", "*0\r\n", "$0\r\n\r\n",
        "$4\r\n\r\n\r\n\r\n", "_\r\n", ",1.5\r\n", "#t\r\n", "(12345678901234567890123456789\r\n",
        "=7\r\ntxt:abc\r\n", "!3\r\nERR\r\n", "*2\r\n*1\r\n$1\r\na\r\n*2\r\n:1\r\n$-1\r\n",
        "%1\r\n+k\r\n~2\r\n:1\r\n:2\r\n", ">2\r\n+a\r\n+b\r\n", "|1\r\n+ttl\r\n:3\r\n+value\r\n",
        "*1\r\n|1\r\n+a\r\n+b\r\n:1\r\n"}) {
    CAPTURE(frame);
    Framer framer;
    for (std::size_t size = 0; size < frame.size(); ++size) {
      const auto outcome = framer.scan(frame.substr(0, size));
      REQUIRE(outcome.status == Framer::Status::incomplete);
      REQUIRE(outcome.size <= frame.size());
    }
    for (int again = 0; again < 2; ++again) {
      const auto outcome = framer.scan(frame + "+next\r\n");
      CHECK(outcome.status == Framer::Status::complete);
      CHECK(outcome.size == frame.size());
    }
  }
  CHECK(Framer{}.scan("$1000000\r\nab").size == 1000012);
}

TEST_CASE("the framer refuses what is not RESP") {
  for (const char* input : {"HTTP/1.1 400\r\n", "+OK\n", "$x\r\n", "$-2\r\n", "*\r\n", "*1\rx",
                            "$99999999999999999999\r\n", "*1111111111111111111111111111111111"}) {
    CAPTURE(input);
    CHECK(Framer{}.scan(input).status == Framer::Status::broken);
  }
}

TEST_CASE("a complete frame can be looked into") {
  const std::string_view frame = "*4\r\n$1\r\na\r\n*1\r\n:7\r\n$-1\r\n-WRONGTYPE no\r\n";
  const auto parts = elements(frame);
  REQUIRE(parts.size() == 4);
  CHECK(payload(parts[0]) == "a");
  CHECK(parts[1] == "*1\r\n:7\r\n");
  CHECK(is_null(parts[2]));
  CHECK(is_wrong_type(parts[3]));
  CHECK(elements("%1\r\n+k\r\n+v\r\n").size() == 2);
  CHECK(elements("*-1\r\n").empty());

  const Value value = Value::parse(frame);
  CHECK(value.field("a")[0].integer == 7);
  CHECK(value[2].is_null());
  CHECK(value[3].is_wrong_type());
  CHECK(value[9][9].is_null());
  CHECK(Value::parse("?\r\n").is_error());
}

TEST_CASE("requests parse the same however they arrive") {
  const std::string error = "ERR Protocol error: ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*1\r\n$4\r\n\r\n\0x\r\n"s, "GET||;\r\n\0x|;"s},
      {"*0\r\n*-1\r\n\r\n \n*1\r\n$1\r\na\r\n", "a|;"},
      {"SET  k\tv\r\nPING\n", "SET|k|v|;PING|;"},
      {R"(x "a b\x41\n\"" 'c\'\n' "" d"e f")" + "\n"s, "x|a bA\n\"|c'\\n||de f|;"},
      {"PING\nGET \"k\n", "PING|;" + error + "unbalanced quotes in request"},
      {"GET 'k'x\n", error + "unbalanced quotes in request"},
      {"*x\r\n", error + "invalid multibulk length"},
      {"*01\r\n", error + "invalid multibulk length"},
      {"*2147483648\r\n", error + "invalid multibulk length"},
      {"*1\r\n:1\r\n", error + "expected '$', got ':'"},
      {"*1\r\n$-1\r\n", error + "invalid bulk length"},
      {"*1\r\n$536870913\r\n", error + "invalid bulk length"},
      {"*2147483647\r\n$536870912\r\nabc", ""},
  };
  for (const auto& [input, expected] : cases) {
    for (const std::size_t step : {1, 2, 3, 7, 1000}) {
      CAPTURE(input, step);
      CHECK(requests_in(input, step) == expected);
    }
  }
  const std::string endless(100, '1');
  const RequestLimits limits{.line_size = 50};
  CHECK(requests_in(endless, 9, limits) == error + "too big inline request");
  CHECK(requests_in("*" + endless, 9, limits) == error + "too big mbulk count string");
  CHECK(requests_in("*1\r\n$" + endless, 9, limits) == error + "too big bulk count string");
}

TEST_CASE("lengths of every number of digits are read alike, whole or in pieces") {
  const auto size = GENERATE(as<std::size_t>{}, 0, 1, 9, 10, 99, 100, 999, 1000, 9999, 10000, 12345);
  const std::string word(size, 'w');
  const std::string bulk = Writer{}.bulk(word).take();
  const std::string request = "*2\r\n$3\r\nGET\r\n" + bulk;
  for (const std::size_t step : {std::size_t{1}, request.size() - 1, 2 * request.size()})
    CHECK(requests_in(request + request, step) == "GET|" + word + "|;GET|" + word + "|;");
  CHECK(Framer{}.scan(bulk + "+OK\r\n").size == bulk.size());
  CHECK(Framer{}.scan(request + "+OK\r\n").size == request.size());
  CHECK(Framer{}.scan(bulk.substr(0, bulk.size() - 1)).status == Framer::Status::incomplete);
  CHECK(requests_in("*1\r\n$0" + bulk.substr(1), 20000) == "ERR Protocol error: invalid bulk length");
}

TEST_CASE("the writer speaks both protocols") {
  const auto sample = [](Protocol protocol) {
    return Writer{protocol}.map(1).set(2).push(3).null().null_array().real("1.5").verbatim("hi").take();
  };
  CHECK(sample(Protocol::resp2) == "*2\r\n*2\r\n*3\r\n$-1\r\n*-1\r\n$3\r\n1.5\r\n$2\r\nhi\r\n");
  CHECK(sample(Protocol::resp3) == "%1\r\n~2\r\n>3\r\n_\r\n_\r\n,1.5\r\n=6\r\ntxt:hi\r\n");
  CHECK(error("ERR a\r\n+OK") == "-ERR a  +OK\r\n");

  const std::vector<std::string_view> head{"SET", ""};
  const std::vector<std::string_view> tail{"0123456789"};
  CHECK(request(head, tail).view() == "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$10\r\n0123456789\r\n");
}

TEST_CASE("integers are read as strictly as Redis reads them") {
  CHECK(to_integer("0") == 0);
  CHECK(to_integer("-9223372036854775808") == INT64_MIN);
  for (const char* text : {"", "+1", " 1", "1 ", "01", "-0", "-", "1.0", "9223372036854775808"}) {
    CAPTURE(text);
    CHECK_FALSE(to_integer(text));
  }
}

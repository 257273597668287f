// The HTTP server by itself, with small limits, against clients that misbehave.
#include "commands/serve/http/server.h"

#include <sys/eventfd.h>

#include <list>
#include <thread>

#include "commands/serve/served.h"

namespace perftally::test {
namespace {

using namespace std::chrono_literals;

// More than the sockets' buffers hold.
constexpr std::size_t kLargeBytes = 16 << 20;
constexpr HttpLimits kNoTimeouts{.request_time = 1h, .response_time = 1h};

class Http : public testing::Test {
 protected:
  void start(const HttpLimits& limits) {
    signal(SIGPIPE, SIG_IGN);
    thread_ = std::thread([this, limits] {
      server.run(
          limits,
          [this](const HttpRequest& request, const Respond& respond) -> OnDisconnect {
            if (request.path == "/never") {
              ++held;
              return [this] { --held; };
            }
            respond(text_response(
                200, request.path == "/large" ? std::string(kLargeBytes, 'x') : request.query));
            return {};
          },
          stop_.get());
    });
  }

  void TearDown() override {
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }

  int port() const { return listener.address().port; }

  Listener listener{{.port = 0}};
  HttpServer server{listener};
  std::atomic<int> held = 0;

 private:
  Fd stop_{eventfd(0, EFD_CLOEXEC)};
  std::thread thread_;
};

TEST_F(Http, ARequestThatTricklesOrNeverComesIsDropped) {
  start({.request_time = 200ms, .response_time = 1h});
  const Connection silent(port());
  const Connection trickling(port());
  trickling.send("GET /");
  await("the drop", [&] {
    usleep(20'000);
    return !trickling.send("x");
  });
  EXPECT_EQ(silent.reply().status, 0);
  EXPECT_EQ(server.dropped(), 2U);
}

TEST_F(Http, AResponseThatIsNotReadIsDroppedButOneThatTakesLongToMakeIsNot) {
  start({.request_time = 1s, .response_time = 1500ms});
  const Connection waiting(port());
  waiting.ask("/never");
  const Connection non_reading(port());
  non_reading.ask("/large");
  await("the drop", [&] { return non_reading.was_closed(); });
  EXPECT_LT(non_reading.reply().body.size(), kLargeBytes);
  EXPECT_FALSE(waiting.was_closed());
}

TEST_F(Http, AtTheCapTheOldestIsDroppedUnlessItWaitsForTheServer) {
  HttpLimits limits = kNoTimeouts;
  limits.connections = 10;
  start(limits);
  std::optional<Connection> waiting(std::in_place, port());
  waiting->ask("/never");
  await("the request", [&] { return held == 1; });
  std::list<Connection> idle;
  for (int made = 0; made < 50; ++made) idle.emplace_back(port());

  EXPECT_EQ(fetch(port(), "/?still").body, "still");
  EXPECT_EQ(server.dropped(), 1U + 50 + 1 - 10);
  EXPECT_TRUE(idle.front().was_closed());
  EXPECT_FALSE(idle.back().was_closed());
  EXPECT_EQ(held, 1);
  waiting.reset();
  await("the request to be abandoned", [&] { return held == 0; });
}

TEST_F(Http, OnlyTheNewestFewUnreadResponsesAreHeld) {
  start(kNoTimeouts);
  std::list<Connection> non_reading;
  for (int made = 0; made < 7; ++made) {
    non_reading.emplace_back(port()).ask("/large");
    await("the response to begin", [&] { return non_reading.back().has_input(); });
  }
  await("the drops", [&] { return server.dropped() == 3; });
  EXPECT_LT(non_reading.front().reply().body.size(), kLargeBytes);
  EXPECT_EQ(non_reading.back().reply().body.size(), kLargeBytes);
}

TEST_F(Http, ATargetMayBeAWholeUrl) {
  start(kNoTimeouts);
  EXPECT_EQ(fetch(port(), "http://localhost:1/large").body.size(), kLargeBytes);
  EXPECT_EQ(fetch(port(), "HTTP://localhost?a/b").body, "a/b");
  EXPECT_EQ(fetch(port(), "/?http://localhost/large").body, "http://localhost/large");
}

TEST_F(Http, AResponseSaysWhenItWasMade) {
  start(kNoTimeouts);
  const std::time_t before = std::time(nullptr);
  const std::string head = fetch(port(), "/").head;
  const std::size_t date = head.find("\r\nDate: ");
  ASSERT_NE(date, std::string::npos) << head;
  std::tm parts{};
  ASSERT_TRUE(strptime(&head[date], "\r\nDate: %a, %d %b %Y %T GMT", &parts)) << head;
  EXPECT_GE(timegm(&parts), before);
  EXPECT_LE(timegm(&parts), std::time(nullptr));
}

TEST_F(Http, OddRequestsGetAWholeAnswer) {
  start(kNoTimeouts);
  const std::vector<std::pair<std::string, int>> requests{
      {"GET /?a HTTP/1.0\r\n\r\n", 200},
      {"GET / HTTP/1.1\r\nContent-Length: 30000\r\n\r\n" + std::string(30000, 'x'), 200},
      {"\x16\x03\x01 as TLS begins\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\nCookie: " + std::string(20000, 'x') + "\r\n\r\n", 431}};
  for (const auto& [request, status] : requests) {
    const Connection client(port());
    client.send(request);
    client.end_input();
    EXPECT_EQ(client.reply().status, status) << request.substr(0, 30);
  }
  await("every connection to close", [&] { return server.connections() == 0; });
  EXPECT_EQ(server.dropped(), 0U);
}

}  // namespace
}  // namespace perftally::test

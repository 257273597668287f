// The owner of a connection's other end, in both ways of asking the kernel.
#include "commands/serve/http/peer.h"

#include <sys/fsuid.h>

#include "commands/serve/http/listener.h"
#include "commands/serve/served.h"

namespace perftally::test {
namespace {

constexpr Uid kClientUid{65533};

class SocketOwner : public KernelTest {
 protected:
  void connect_as_other_user(const char* listen_host, const char* connect_host) {
    listener.emplace(ListenAddress{listen_host, 0});
    setfsuid(static_cast<uid_t>(kClientUid));
    client.emplace(listener->address().port, connect_host);
    setfsuid(0);
    ASSERT_TRUE(is_ready(listener->fd(), POLLIN, 60'000));
    accepted = Fd(listener->accept());
    own = local_endpoint(accepted.get()).value();
    peer = peer_endpoint(accepted.get()).value();
  }

  void expect_owner(std::optional<Uid> uid) const {
    EXPECT_EQ(local_peer_uid(accepted.get()), uid);
    // A listing can miss an entry while other sockets come and go.
    await("/proc to agree", [&] { return socket_owner_by_proc(peer, own) == uid; });
  }

  std::optional<Listener> listener;
  std::optional<Connection> client;
  Fd accepted;
  Endpoint own;
  Endpoint peer;
};

TEST_F(SocketOwner, IsFoundWhateverFamilyEachEndHas) {
  if (!contains(read_file("/proc/net/if_inet6"), " lo")) GTEST_SKIP() << "loopback has no IPv6";
  for (const auto& [listen_host, connect_host] : {std::pair{"127.0.0.1", "127.0.0.1"},
                                                  {"127.0.0.2", "127.0.0.2"},
                                                  {"127.0.0.1", "::ffff:127.0.0.1"},
                                                  {"::ffff:127.0.0.1", "127.0.0.1"},
                                                  {"::1", "::1"}}) {
    SCOPED_TRACE(std::string(listen_host) + " from " + connect_host);
    connect_as_other_user(listen_host, connect_host);
    expect_owner(kClientUid);
  }
}

TEST_F(SocketOwner, StaysAfterAShutdownButIsNotRootAfterAClose) {
  connect_as_other_user("127.0.0.1", "127.0.0.1");
  client->end_input();
  ASSERT_TRUE(is_ready(accepted.get(), POLLRDHUP, 60'000));
  expect_owner(kClientUid);
  client.reset();
  expect_owner(std::nullopt);
}

TEST_F(SocketOwner, IsNotThatOfASocketThatListensOnThePeersPort) {
  connect_as_other_user("127.0.0.1", "127.0.0.1");
  const Endpoint unconnected{peer.address, 1};
  EXPECT_EQ(socket_owner_by_sock_diag(own, unconnected), std::nullopt);
  EXPECT_EQ(socket_owner_by_proc(own, unconnected), std::nullopt);
}

}  // namespace
}  // namespace perftally::test

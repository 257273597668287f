// CPU lists, and the hints for missing privileges.
#include "host/cpus.h"
#include "host/limits.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

TEST(CpuLists, SurviveFormattingAndParsing) {
  expect_property([] {
    CpuList cpus;
    for (const int cpu : *rc::gen::container<std::set<int>>(rc::gen::inRange(0, 200)))
      cpus.push_back(Cpu{cpu});
    RC_ASSERT(format_cpu_list(parse_cpu_list(format_cpu_list(cpus))) == format_cpu_list(cpus));
    RC_ASSERT(parse_cpu_list(format_cpu_list(cpus)).size() == cpus.size());
  });
}

TEST(CpuLists, AreTakenAsTyped) {
  EXPECT_EQ(format_cpu_list(parse_cpu_list(" 7, 0 - 2,1,,3\r\n")), "0-3,7");
  for (const char* text : {"3-1", "a", "1-", "-1", "1 2", "0-99999999999"})
    EXPECT_NE(error_of([&] { parse_cpu_list(text); }), "no error") << text;
}

TEST(AccessHints, NameTheCapabilityAndTheSysctl) {
  EXPECT_TRUE(contains(perf_access_hint(PerfAccess::kWholeCpus, 2), "CAP_PERFMON"));
  EXPECT_TRUE(contains(perf_access_hint(PerfAccess::kWholeCpus, 2), "perf_event_paranoid=0"));
  EXPECT_TRUE(contains(perf_access_hint(PerfAccess::kUserMode, 4), "CAP_SYS_ADMIN"));
  EXPECT_TRUE(contains(perf_access_hint(PerfAccess::kUserMode, 4), "perf_event_paranoid=2"));
  EXPECT_TRUE(contains(perf_access_hint(PerfAccess::kUserMode, 2), "seccomp"));
}

}  // namespace
}  // namespace perftally::test

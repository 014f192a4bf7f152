#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family sets = {{
    {8, "SADD $key { m0..15|0..3 }"},
    {4, "SREM $key { m0..15|0..3 }"},
    {3, "SISMEMBER $key m0..15"},
    {2, "SMISMEMBER $key { m0..15 }"},
    {2, "SCARD $key"},
    {3, "SMEMBERS $key", Check::unordered},
    {2, "SSCAN $key 0 [ MATCH m1* ] [ COUNT 1|100 ]", Check::scan},
    {2, "SRANDMEMBER $key [ -20..20 ]", Check::pick, 1, {"SMEMBERS"}},
}};

}  // namespace keyfan::test::differential

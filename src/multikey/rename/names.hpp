#pragma once

#include "forms/stores/copy.hpp"

namespace keyfan::rename {

using stores::Copy;
using stores::Hold;
using stores::only_text;
using stores::refusal;
using stores::Site;
using stores::Transfer;

}  // namespace keyfan::rename

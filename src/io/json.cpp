// Boost.JSON is compiled here, once, so that keyfan links to no Boost library.
#include <boost/json/src.hpp>

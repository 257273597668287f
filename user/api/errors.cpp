#include "api/errors.h"

namespace perftally::v1 {

Error::Error(const std::string& cause, const std::string& remedy)
    : std::runtime_error(cause), remedy_(std::make_shared<const std::string>(remedy)) {}

Error::~Error() = default;

const char* Error::remedy() const noexcept {
  return remedy_->c_str();
}

}  // namespace perftally::v1

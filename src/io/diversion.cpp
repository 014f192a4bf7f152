#include "io/diversion.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <vector>

namespace keyfan::io {
namespace {

using Pipe = std::array<int, 2>;

constexpr std::size_t most_pipes = 8;
/// The most that Linux allows by default. It stands for 256 pieces, which may be longer than a page.
constexpr int pipe_size = 1 << 20;

void close_ends(Pipe pipe) {
  for (const int end : pipe) ::close(end);
}

struct Pipes {
  ~Pipes() {
    for (const Pipe pipe : empty) close_ends(pipe);
  }

  std::vector<Pipe> empty;
  std::size_t in_use = 0;
};

thread_local Pipes pipes;

}  // namespace

std::unique_ptr<Diversion> Diversion::at(std::size_t offset) {
  Pipe pipe{};
  if (!pipes.empty.empty()) {
    pipe = pipes.empty.back();
    pipes.empty.pop_back();
  } else {
    if (pipes.in_use == most_pipes || pipe2(pipe.data(), O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
    std::signal(SIGPIPE, SIG_IGN);            // Only a send can be told not to raise it.
    fcntl(pipe[1], F_SETPIPE_SZ, pipe_size);  // A smaller one only fills sooner.
  }
  ++pipes.in_use;
  return std::unique_ptr<Diversion>{new Diversion{pipe, offset}};
}

Diversion::~Diversion() {
  --pipes.in_use;
  length_ == 0 ? pipes.empty.push_back(pipe_) : close_ends(pipe_);
}

std::ptrdiff_t Diversion::fill(int socket, std::size_t most) {
  const ssize_t size = splice(socket, nullptr, pipe_[1], nullptr, most, SPLICE_F_NONBLOCK);
  if (size > 0) length_ += static_cast<std::size_t>(size);
  return size;
}

std::ptrdiff_t Diversion::drain(int socket) {
  // The frame's end always follows.
  const ssize_t size = splice(pipe_[0], nullptr, socket, nullptr, length_, SPLICE_F_NONBLOCK | SPLICE_F_MORE);
  if (size > 0) length_ -= static_cast<std::size_t>(size);
  return size;
}

}  // namespace keyfan::io

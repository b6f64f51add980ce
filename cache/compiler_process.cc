#include "cache/compiler_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "vm/session.h"

namespace limber::cache {
namespace {

constexpr int kPipeBytes = 1 << 20;

absl::StatusOr<pid_t> Spawn(std::vector<std::string>& command, const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  // Where this process has closed its own standard streams, ours may have their numbers.
  std::array<Descriptor, 3> copies;
  for (int stream = 0; stream < std::ssize(streams); ++stream) {
    copies[stream] = Descriptor(fcntl(streams[stream], F_DUPFD_CLOEXEC, streams.size()));
    if (!copies[stream]) return absl::ErrnoToStatus(errno, "cannot run vmc");
    posix_spawn_file_actions_adddup2(&actions, copies[stream].number(), stream);
  }
  std::vector<char*> arguments;
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  if (error != 0) return absl::ErrnoToStatus(error, absl::StrCat("cannot run '", command[0], "'"));
  return child;
}

// Moves what the pipe holds, and gives whether more may come.
absl::StatusOr<bool> Drain(const Descriptor& pipe, const Descriptor& file) {
  while (true) {
    const ssize_t moved =
        splice(pipe.number(), nullptr, file.number(), nullptr, kPipeBytes, SPLICE_F_NONBLOCK);
    if (moved == 0) return false;
    if (moved < 0 && errno == EAGAIN) return true;
    if (moved < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "cannot hold the program");
  }
}

// Gives the child's status, or 0 if something else in this process has taken that.
absl::StatusOr<int> Collect(pid_t child, const Descriptor& pipe, const Descriptor& file,
                            const Poll& poll) {
  absl::Cleanup stop_child = [child] {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  };
  int status = 0;
  // The pipe may outlast the child, in a process that another thread has forked meanwhile.
  for (bool is_open = true; waitpid(child, &status, is_open ? WNOHANG : 0) == 0;) {
    pollfd readable = {.fd = pipe.number(), .events = POLLIN};
    if (::poll(&readable, 1, kPollInterval.count()) <= 0) LIMBER_RETURN_IF_ERROR(poll());
    LIMBER_ASSIGN_OR_RETURN(is_open, Drain(pipe, file));
  }
  std::move(stop_child).Cancel();
  LIMBER_RETURN_IF_ERROR(Drain(pipe, file).status());
  return status;
}

}  // namespace

absl::StatusOr<Descriptor> RunCompiler(std::vector<std::string> command, std::string_view input,
                                       const Poll& poll) {
  LIMBER_ASSIGN_OR_RETURN(const Descriptor model, Descriptor::InMemory(input));
  LIMBER_ASSIGN_OR_RETURN(Descriptor program, Descriptor::InMemory());
  LIMBER_ASSIGN_OR_RETURN(const Descriptor errors, Descriptor::InMemory());
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot run vmc");
  const Descriptor pipe(ends[0]);
  Descriptor childs_end(ends[1]);
  fcntl(pipe.number(), F_SETPIPE_SZ, kPipeBytes);
  LIMBER_ASSIGN_OR_RETURN(const pid_t child,
                          Spawn(command, {model.number(), childs_end.number(), errors.number()}));
  childs_end = Descriptor();
  LIMBER_ASSIGN_OR_RETURN(const int status, Collect(child, pipe, program, poll));

  if (status == 0 && lseek(program.number(), 0, SEEK_END) > 0) return program;
  const std::string printed = errors.Contents();
  const std::string_view message = absl::StripPrefix(absl::StripAsciiWhitespace(printed), "vmc: ");
  if (!WIFSIGNALED(status)) return absl::InvalidArgumentError(message);
  return absl::AbortedError(absl::StrCat("vmc was ended by signal ", WTERMSIG(status),
                                         message.empty() ? "" : ". ", message));
}

}  // namespace limber::cache
